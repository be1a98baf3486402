#include "tests/programs/cases.hpp"

int main(int argc, char** argv) {
  return urr::programs::run_cases(argc, argv);
}
