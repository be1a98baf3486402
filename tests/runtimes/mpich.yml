# A real MPI, for the tests of ranks. They start it on this machine only.
name: mpich
channels:
  - conda-forge
dependencies:
  - mpich=5.0.2
