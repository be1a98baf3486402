# The linters live apart from environment.yml: conda-forge ties clang-tools to one LLVM
# version, and clang-tidy skips system headers, which makes it several times faster, from 22 on.
name: urr-linters
channels:
  - conda-forge
dependencies:
  - clang-22=22.1.0
  - clang-tools=22.1.0
  - python=3.12
  - jinja2=3.1.6
  - mypy=1.20.0
  - ruff=0.16.9
