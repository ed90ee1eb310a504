// A library to preload. It moves one process's calendar clock by as many seconds as the file $SKEWED_CLOCK_FILE holds
// at that moment, as a 64-bit integer, and leaves the monotonic clock alone.
#include <cstdint>
#include <cstdlib>
#include <ctime>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

const volatile std::int64_t* skew = nullptr;

[[gnu::constructor]] void map_skew() {
  const char* path = std::getenv("SKEWED_CLOCK_FILE");
  if (path == nullptr) std::abort();
  const int file = ::open(path, O_RDONLY | O_CLOEXEC);
  void* mapped = ::mmap(nullptr, sizeof(std::int64_t), PROT_READ, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) std::abort();
  ::close(file);
  skew = static_cast<const std::int64_t*>(mapped);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* result) noexcept {
  const auto status = static_cast<int>(::syscall(SYS_clock_gettime, clock, result));
  if (status == 0 && skew != nullptr && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
    result->tv_sec += *skew;
  return status;
}

extern "C" time_t time(time_t* result) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (result != nullptr) *result = now.tv_sec;
  return now.tv_sec;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
