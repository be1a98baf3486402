# A second OpenCL implementation. It has an environment of its own, so that opencl:0 in the
# main one is always Intel's CPU device.
name: pocl
channels:
  - conda-forge
dependencies:
  - pocl-cpu=7.1
