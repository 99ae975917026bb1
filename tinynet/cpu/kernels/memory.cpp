// The cache of freed memory.
#include <pthread.h>
#include <sys/mman.h>

#include <bit>
#include <cstdlib>
#include <mutex>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "runtime.h"

namespace {

struct Block;

// A place in a circular list of blocks. The list's own link has no block.
struct Link {
  Block* block = nullptr;
  Link *previous = this, *next = this;

  void append(Link& link) {
    link.previous = previous, link.next = this;
    previous = previous->next = &link;
  }
  void remove() { previous->next = next, next->previous = previous; }
};

struct alignas(64) Block {  // the header in front of each allocation
  size_t bytes;
  Link by_age{this}, by_size{this};
};

// Blocks come in whole pages, and in kSteps sizes to each doubling, so a size has a list of its
// own.
constexpr size_t kPage = 4096, kSteps = 16;

size_t size_class(size_t bytes) {
  const size_t pages = ceil_div(bytes, kPage), shift = std::bit_width(pages / (2 * kSteps));
  return shift * kSteps + ceil_div(pages, Index(1) << shift);
}

size_t bytes_in(size_t size_class) {
  const size_t shift = std::max<size_t>(size_class / kSteps, 1) - 1;
  return ((size_class - shift * kSteps) << shift) * kPage;
}

struct Cache {
  static constexpr size_t kLimit = size_t(1) << 30;
  std::mutex lock;
  Link by_age, by_size[64 * kSteps];  // oldest first
  size_t cached = 0, live = 0, peak = 0;

  void add(Block* block) {
    by_age.append(block->by_age);
    by_size[size_class(block->bytes)].append(block->by_size);
    cached += block->bytes;
  }

  Block* remove(Block* block) {
    block->by_age.remove(), block->by_size.remove();
    cached -= block->bytes;
    return block;
  }

  // The newest of the smallest blocks that hold `bytes`, unless they would waste over half.
  Block* take(size_t bytes) {
    for (size_t size = size_class(bytes); bytes_in(size) <= 2 * bytes; ++size)
      if (Block* block = by_size[size].previous->block) return remove(block);
    return nullptr;
  }

  void free_oldest() { std::free(remove(by_age.next->block)); }

  // Frees old blocks until all that is held is within 1.5 times the most that was ever in use.
  void trim() {
    while (cached > kLimit || cached + live > peak + peak / 2) free_oldest();
  }

  // New memory, for which the cache gives up its own if it must.
  Block* allocate(size_t bytes) {
    void* memory;
    while (!(memory = std::aligned_alloc(kPage, bytes))) {
      if (!cached) throw std::bad_alloc();
      while (cached) free_oldest();
    }
#ifdef MADV_HUGEPAGE
    if (bytes >= 4 << 20) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return new (memory) Block{bytes};
  }
};
Cache& cache = *new Cache;  // never destroyed: arrays may outlive this library's statics

}  // namespace

#ifdef TINYNET_SANITIZE  // every allocation gets exact bounds and a life of its own
void* take_memory(size_t bytes) { return ::operator new(bytes, std::align_val_t(64)); }
void return_memory(void* memory) { ::operator delete(memory, std::align_val_t(64)); }
#else
void* take_memory(size_t bytes) {
  bytes = bytes_in(size_class(bytes + sizeof(Block)));
  std::lock_guard guard(cache.lock);
  Block* block = cache.take(bytes);
  if (!block) block = cache.allocate(bytes);
  cache.live += block->bytes;
  cache.peak = std::max(cache.peak, cache.live);
  cache.trim();
  return block + 1;
}

void return_memory(void* memory) {
  Block* block = static_cast<Block*>(memory) - 1;
  std::lock_guard guard(cache.lock);
  cache.live -= block->bytes;
  cache.add(block);
  cache.trim();
}
#endif

void define_memory(nb::module_& module) {
  const auto unlock = [] { cache.lock.unlock(); };
  pthread_atfork([] { cache.lock.lock(); }, unlock, unlock);
  module.def("release_cache", [] {
    std::lock_guard guard(cache.lock);
    while (cache.cached) cache.free_oldest();
#ifdef __GLIBC__
    malloc_trim(0);
#endif
  });
  module.def("cached_bytes", [] { return cache.cached; });
}
