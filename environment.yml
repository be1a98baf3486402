# Everything that urr needs to build and test. scripts/lib/environment.sh creates it
# outside the checkout, in a folder named after this file's package list.
name: urr
channels:
  - conda-forge
dependencies:
  # The oneAPI runtime, the SYCL compiler and the default device
  - dpcpp_linux-64=2025.3.2
  - intel-opencl-rt=2025.3.2
  # Toolchain
  - gxx_linux-64=14.3.0
  - sysroot_linux-64=2.34
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  # Libraries
  - catch2=3.16.0
  - cli11=2.7.2
  - flatbuffers=25.12.19
  - fmt=12.2.0
  - nlohmann_json=3.12.0
  - xxhash=0.8.3
  - zstd=1.5.7
  - zstd-static=1.5.7
  # The viewer
  - qt6-main=6.12.0
  # The generator, the benchmark drivers, and the test of the NumPy export
  - python=3.12
  - jinja2=3.1.6
  - numpy=2.5.4
  # The Level Zero loader with its validation layer, and the ROCm runtime; neither has headers
  - level-zero=1.33.1
  - hip-runtime-amd=6.3.3
  # The translator from SPIR-V to PTX and AMDGPU, and the CUDA adapter's header
  - llvmdev=19.1.7
  - llvm-spirv-19=19.1.13
  - clang-19=19.1.7
  - lld=19.1.7
  - rocm-device-libs=6.4.3
  - zlib=1.3.2
  - cuda-version=13.0
  - cuda-cudart-dev=13.0.96
  - cuda-nvvm-tools=13.0.88
  - cuda-nvcc-tools=13.0.88
