// One pool of threads for all callers. A caller works beside the pool, so it never waits for a
// free thread, and idle threads sleep at once.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "cpu.hpp"

#ifndef _WIN32
#include <pthread.h>
#endif

namespace pyklr {

// Tasks numbered from 0, which threads take in turn. Each thread has a seat, and the caller's is 0.
class Job {
public:
    using Task = std::function<void(std::ptrdiff_t index, int seat)>;

    Job(std::ptrdiff_t count, const Task& task) : count(count), task(task) {}

    // The first exception, from a task or from `between_tasks`, ends the job.
    void work(int seat, const std::function<void()>& between_tasks = {}) {
        try {
            for (std::ptrdiff_t index; !failed && (index = next++) < count;) {
                if (between_tasks) between_tasks();
                const FlushDenormals flushed;
                task(index, seat);
            }
        } catch (...) {
            if (!failed.exchange(true)) failure = std::current_exception();
        }
    }

    void rethrow() const {
        if (failure) std::rethrow_exception(failure);
    }

private:
    const std::ptrdiff_t count;
    const Task& task;
    std::atomic<std::ptrdiff_t> next{0};
    std::atomic<bool> failed{false};
    std::exception_ptr failure;
};

class Pool {
public:
    // It is never destroyed, so its threads may outlive `main`. They do not outlive a fork, and
    // one of them may have held the lock, so a child abandons the pool and starts another.
    static Pool& shared() {
        Pool* pool = instance;
        if (pool) return *pool;
        Pool* fresh = new Pool;
        if (instance.compare_exchange_strong(pool, fresh)) return *fresh;
        delete fresh;
        return *pool;
    }

    void run(Job& job, int helpers, const std::function<void()>& between_tasks) {
        Offer offer{job, helpers, Affinity::current()};
        {
            const std::lock_guard lock(mutex);
            grow_to(helpers);
            offers.push_back(&offer);
        }
        for (int i = 0; i < helpers; ++i) offered.notify_one();
        job.work(0, between_tasks);
        std::unique_lock lock(mutex);
        withdraw(offer);
        left.wait(lock, [&] { return offer.working == 0; });
    }

private:
    struct Offer {
        Job& job;
        int free_seats;
        Affinity affinity;
        int working = 0;
    };

    void grow_to(int wanted) {
        try {
            for (; threads < wanted; ++threads) std::thread([this] { serve(); }).detach();
        } catch (const std::system_error&) {
            // The system allows no more threads, so the caller does the more itself.
        }
    }

    void withdraw(Offer& offer) {
        offers.erase(std::remove(offers.begin(), offers.end(), &offer), offers.end());
    }

    [[noreturn]] void serve() {
        std::unique_lock lock(mutex);
        for (;;) {
            offered.wait(lock, [&] { return !offers.empty(); });
            Offer& offer = *offers.front();
            const int seat = offer.free_seats--;
            if (offer.free_seats == 0) withdraw(offer);
            ++offer.working;
            lock.unlock();
            offer.affinity.adopt();
            offer.job.work(seat);
            lock.lock();
            if (--offer.working == 0) left.notify_all();
        }
    }

    static inline std::atomic<Pool*> instance{nullptr};
#ifndef _WIN32
    static inline const int at_fork = pthread_atfork(nullptr, nullptr, [] { instance = nullptr; });
#endif
    std::mutex mutex;
    std::condition_variable offered, left;
    std::vector<Offer*> offers;
    int threads = 0;
};

// The threads that one call may use. The caller alone runs `check`, which stops it by throwing.
struct Team {
    int threads = 1;
    std::function<void()> check;

    void each(std::ptrdiff_t count, const Job::Task& task) const {
        Job job(count, task);
        if (const auto helpers = std::min<std::ptrdiff_t>(threads, count) - 1; helpers > 0) {
            Pool::shared().run(job, int(helpers), check);
        } else {
            job.work(0, check);
        }
        job.rethrow();
    }

    // Runs task(first, size, seat) on consecutive ranges of at most `step` that cover `count`.
    template <typename Task>
    void each_range(std::ptrdiff_t count, std::ptrdiff_t step, const Task& task) const {
        each((count + step - 1) / step, [&](std::ptrdiff_t index, int seat) {
            task(index * step, std::min(step, count - index * step), seat);
        });
    }
};

}  // namespace pyklr
