use super::probe::{Probe, words};
use crate::cpu::runtime::Form;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

fn pool(threads: usize) -> Probe {
    let extra = "fn set_threads(threads: i64) { global(Process).threads = threads; }";
    let probe = Probe::new(Form::Hosted, extra, &["rt_parallel", "rt_claim_rows", "rt_take_rows", "set_threads"]);
    probe.call("set_threads", &[threads as i64]);
    probe
}

/// Calls `task(task, worker)` through the runtime, as one call of an entry would.
fn parallel<F: Fn(usize, usize) + Sync>(probe: &Probe, tasks: usize, task: F) {
    parallel_in_pool(probe, tasks, |nth, worker, _| task(nth, worker));
}

fn parallel_in_pool<F: Fn(usize, usize, i64) + Sync>(probe: &Probe, tasks: usize, task: F) {
    extern "C" fn enter<F: Fn(usize, usize, i64)>(function: &F, task: usize, worker: usize, pool: i64) -> i64 {
        function(task, worker, pool);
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

/// Each task but the last stops at some row of some step, until a helper has taken rows from it or has given up.
#[test]
fn taken_rows_go_through_each_step_once_and_in_order() {
    const ROWS: i64 = 400;
    let (probe, mut next, helped) = (pool(3), words(7), AtomicUsize::new(0));
    for _ in 0..200 {
        let steps = 1 + (next() % 4) as i64;
        let stop = (1 + (next() % steps as u64) as i64, (next() % ROWS as u64) as i64);
        let due: Vec<_> = (0..3 * ROWS).map(|_| AtomicUsize::new(steps as usize)).collect();
        let (all_stopped, has_looked) = (Barrier::new(3), AtomicBool::new(false));
        let run = |task: i64, step: i64, row: i64| {
            assert_eq!(due[(task * ROWS + row) as usize].fetch_sub(1, SeqCst), step as usize);
        };
        parallel_in_pool(&probe, 3, |task, _, pool| {
            let task = task as i64;
            for step in (1..=steps).rev() {
                let mut row = 0;
                loop {
                    let end = probe.call("rt_claim_rows", &[pool, task, step, 0, row, ROWS]);
                    if task < 2 && step == stop.0 && (row..end).contains(&stop.1) {
                        all_stopped.wait();
                        while !has_looked.load(SeqCst) {
                            std::thread::yield_now();
                        }
                    }
                    (row..end).for_each(|row| run(task, step, row));
                    if std::mem::replace(&mut row, end) == end {
                        break;
                    }
                }
            }
            if task == 2 {
                all_stopped.wait();
            }
            let mut taken = [0i64; 4];
            while probe.call("rt_take_rows", &[pool, task, &raw mut taken as i64]) != 0 {
                let [other, first_step, start, end] = taken;
                has_looked.store(true, SeqCst);
                helped.fetch_add(1, SeqCst);
                (1..=first_step).rev().for_each(|step| (start..end.min(ROWS)).for_each(|row| run(other, step, row)));
            }
            has_looked.store(true, SeqCst);
        });
        assert!(due.iter().all(|due| due.load(SeqCst) == 0));
    }
    assert!(helped.load(SeqCst) > 100, "{helped:?}");
}
