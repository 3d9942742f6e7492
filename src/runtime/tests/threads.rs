use super::probe::{Probe, words};
use crate::runtime::Form;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

fn pool(threads: usize) -> Probe {
    let extra = "fn set_threads(threads: i64) { global(Process).threads = threads; }";
    let probe = Probe::new(Form::Hosted, extra, &["rt_parallel", "set_threads"]);
    probe.call("set_threads", &[threads as i64]);
    probe
}

/// Calls `task(task, worker)` through the runtime, as one call of an entry would.
fn parallel<F: Fn(usize, usize) + Sync>(probe: &Probe, tasks: usize, task: F) {
    extern "C" fn enter<F: Fn(usize, usize)>(function: &F, task: usize, worker: usize) -> i64 {
        function(task, worker);
        0
    }
    let context = probe.call("open_context", &[]);
    probe.call("rt_parallel", &[context, enter::<F> as *const () as i64, &raw const task as i64, tasks as i64]);
    probe.call("close_context", &[context]);
}

fn run_jobs(probe: &Probe, threads: usize, seed: u64) {
    let mut next = words(seed);
    for job in 0..2000 {
        let runs: Vec<AtomicUsize> = (0..next() % 20).map(|_| AtomicUsize::new(0)).collect();
        let working: Vec<AtomicBool> = (0..threads).map(|_| AtomicBool::new(false)).collect();
        parallel(probe, runs.len(), |task, worker| {
            assert!(!working[worker].swap(true, SeqCst), "two threads are worker {worker}");
            if job % 200 == 0 {
                std::thread::sleep(Duration::from_micros(500));
            }
            (0..job % 50).for_each(|_| std::hint::spin_loop());
            runs[task].fetch_add(1, SeqCst);
            working[worker].store(false, SeqCst);
        });
        assert!(runs.iter().all(|runs| runs.load(SeqCst) == 1), "{runs:?}");
    }
}

#[test]
fn every_task_runs_once() {
    for threads in [1, 2, 3, 7] {
        run_jobs(&pool(threads), threads, 1);
    }
}

#[test]
fn callers_may_be_concurrent() {
    let probe = &pool(3);
    std::thread::scope(|scope| (0..4).for_each(|seed| drop(scope.spawn(move || run_jobs(probe, 3, seed)))));
}

#[test]
fn sleeping_workers_wake_for_jobs_of_any_size() {
    let probe = pool(5);
    for tasks in [5, 2, 2, 3, 2, 4, 5, 2] {
        let all_running = Barrier::new(tasks);
        parallel(&probe, tasks, |_, _| _ = all_running.wait());
        std::thread::sleep(Duration::from_millis(5));
    }
}
