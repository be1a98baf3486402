# libFuzzer and the sanitizers' libraries, with the compiler that they belong to.
name: fuzzing
channels:
  - conda-forge
dependencies:
  - clang-19=19.1.7
  - compiler-rt_linux-64=19.1.7
