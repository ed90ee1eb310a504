// A library to preload. It keeps the file $HEAP_PROBE_FILE up to date with the bytes that its process has allocated
// and not freed, which unlike resident memory do not depend on where malloc has put them.
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

namespace {

[[gnu::constructor]] void start_probe() {
  const char* path = std::getenv("HEAP_PROBE_FILE");
  const int file = path != nullptr ? ::open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
  if (file < 0) std::abort();
  std::thread([file] {
    for (std::array<char, 21> text{};; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
      const struct mallinfo2 heap = ::mallinfo2();
      std::snprintf(text.data(), text.size(), "%20zu", heap.uordblks + heap.hblkhd);
      if (::pwrite(file, text.data(), text.size() - 1, 0) < 0) return;
    }
  }).detach();
}

}  // namespace
