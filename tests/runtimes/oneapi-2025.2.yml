# An older oneAPI runtime, to test recording and replay across releases.
name: oneapi-2025.2
channels:
  - conda-forge
dependencies:
  - intel-sycl-rt=2025.2.0
  - intel-cmplr-lib-ur=2025.2.0
  - intel-opencl-rt=2025.2.0
