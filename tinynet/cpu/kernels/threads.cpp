// The threads that share a kernel's tasks. Each caller has a team of its own.
//
// A small net's kernels last a few microseconds, which is what OpenMP takes to start and end a
// region. Here a caller never waits for a worker to arrive, only for a task that it has begun.
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include "runtime.h"

namespace threads {

std::atomic<int> wanted = 1;
constexpr double kCyclesWorthThreads = 16000;
thread_local bool is_in_task = false;

double now() {  // in seconds
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Returns true once ready() does, or false after `patience` seconds. It soon starts to offer its
// core to other threads.
bool spin_until(auto ready, double patience) {
  constexpr int kSpins = 2000;
  for (int i = 0; i < kSpins; ++i) {
    if (ready()) return true;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  for (const double deadline = now() + patience; !ready(); std::this_thread::yield())
    if (now() > deadline) return false;
  return true;
}

// A worker that loses its core in mid-task makes the caller wait for a time slice. So when such
// stalls have eaten a third of a period, the caller works alone for a while: four times as long
// each time, until a period goes well.
struct StallMonitor {
  static constexpr double kPeriod = 0.03, kLongestPause = 0.5;  // seconds
  double alone_until = 0, pause = 0, period_start = 0, lost = 0;

  void review(double started, double finished) {
    const double time = now(), waited = time - finished;
    if (waited > std::max(5e-4, finished - started)) lost += waited;
    if (time < period_start + kPeriod) return;
    pause = lost > (time - period_start) / 3 ? std::clamp(4 * pause, kPeriod, kLongestPause) : 0;
    alone_until = period_start = time + pause, lost = 0;
  }
};

class Team {
 public:
  ~Team() { dismiss(); }

  // Returns false, with nothing done, if the caller had better work alone.
  bool run(Index count, void (*task)(void*, Index), void* context) {
    const double started = now();
    if (started < stalls_.alone_until) return false;
    const int size = hire(std::min<Index>(wanted, count));
    for (int i = 0; i < size; ++i) {
      Member& member = *members_[i];
      member.next.store(count * i / size, std::memory_order_relaxed);
      member.job = {count * (i + 1) / size, size, task, context};
    }
    for (int i = 1; i < size; ++i) tell(*members_[i], kInvited);
    is_in_task = true;
    work(0);
    is_in_task = false;
    const double finished = now();
    for (int i = 1; i < size; ++i) {
      std::atomic<State>& state = members_[i]->state;
      if (State invited = kInvited; !state.compare_exchange_strong(invited, kIdle))
        spin_until([&] { return state != kWorking; }, INFINITY);
    }
    stalls_.review(started, finished);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return true;
  }

  void dismiss() {
    for (size_t i = 1; i < members_.size(); ++i) {
      tell(*members_[i], kDismissed);
      members_[i]->thread.join();
    }
    members_.clear();
  }

 private:
  enum State { kIdle, kAsleep, kInvited, kWorking, kDismissed };
  struct Job {
    Index end;  // of this member's share of the tasks
    int size;   // of the team, for this job
    void (*task)(void*, Index);
    void* context;
  };
  struct alignas(64) Member {  // all that starts a worker is in one cache line
    std::atomic<State> state = kIdle;
    std::atomic<Index> next;
    Job job;
    std::thread thread;
    std::condition_variable alarm;
  };

  std::vector<std::unique_ptr<Member>> members_;  // the first is the caller
  alignas(64) std::mutex lock_;
  std::exception_ptr failure_;
  StallMonitor stalls_;

  // How many members there are, up to `size`. The system may allow no more threads.
  int hire(int size) {
    members_.reserve(size);
    for (int number = members_.size(); number < size; ++number) {
      auto member = std::make_unique<Member>();
      try {
        if (number) member->thread = std::thread(&Team::serve, this, member.get(), number);
      } catch (const std::system_error&) {
        return number;
      }
      members_.push_back(std::move(member));
    }
    return size;
  }

  void tell(Member& member, State state) {
    if (member.state.exchange(state) != kAsleep) return;
    std::lock_guard guard(lock_);
    member.alarm.notify_one();
  }

  void serve(Member* member, int number) {
    constexpr double kAwake = 2e-3;  // seconds: longer than Python takes between two kernels
    std::atomic<State>& state = member->state;
    is_in_task = true;
    while (state != kDismissed) {
      if (!spin_until([&] { return state != kIdle; }, kAwake)) {
        std::unique_lock guard(lock_);
        if (State idle = kIdle; state.compare_exchange_strong(idle, kAsleep))
          member->alarm.wait(guard, [&] { return state != kAsleep; });
      }
      if (State invited = kInvited; state.compare_exchange_strong(invited, kWorking)) {
        work(number);
        state.store(kIdle, std::memory_order_release);
      }
    }
  }

  // A member starts on its own share, whose data its cache may hold, then helps the others.
  void work(int number) {
    const Job job = members_[number]->job;
    try {
      for (int turn = 0; turn < job.size; ++turn) {
        Member& owner = *members_[(number + turn) % job.size];
        for (Index i; (i = owner.next++) < owner.job.end;) job.task(job.context, i);
      }
    } catch (...) {
      std::lock_guard guard(lock_);
      failure_ = std::current_exception();
    }
  }
};

thread_local Team team;

}  // namespace threads

int team_size() { return threads::wanted; }

void run_tasks(Index count, double cycles, void (*task)(void*, Index), void* context) {
  using namespace threads;
  const bool is_worthwhile = wanted > 1 && count > 1 && cycles >= kCyclesWorthThreads;
  if (is_worthwhile && !is_in_task && team.run(count, task, context)) return;
  for (Index i = 0; i < count; ++i) task(context, i);
}

void define_threads(nb::module_& module) {
  // A forked child would have the team, but not its threads.
  pthread_atfork([] { threads::team.dismiss(); }, nullptr, nullptr);
  module.def("set_threads", [](int count) { threads::wanted = count; });
}
