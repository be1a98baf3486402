// Stands in for urr-translate beside over_cuda.cpp. It gives the real translation for HIP, with
// the same kernels as PTX after the code object's end. URR_TEST_TRANSLATOR names the real one.
#include <cstdlib>
#include <iostream>
#include <sstream>

#include "adapters/translate/client.hpp"

int main() try {
  using namespace urr::translate;
  const char* real = std::getenv("URR_TEST_TRANSLATOR");
  if (real == nullptr) throw TranslationError("URR_TEST_TRANSLATOR must name urr-translate");
  setenv("URR_TRANSLATOR", real, 1);

  std::ostringstream input;
  input << std::cin.rdbuf();
  Request request = parse_request(std::as_bytes(std::span(input.view())));
  Bundle bundle = translate(request);
  request.target = "cuda:sm_70";
  const Bundle twin = translate(request);
  if (twin.kernels != bundle.kernels || twin.globals != bundle.globals) {
    throw TranslationError("the translations for HIP and for CUDA are launched differently");
  }
  bundle.code += twin.code;
  const std::vector<std::byte> bytes = serialize(bundle);
  std::cout.write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
