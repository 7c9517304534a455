//! Keeps the module's threads on the CPUs that `server_cpulist` gives the server.

use libc::cpu_set_t;

use super::context::Context;

/// Holds the CPUs that the thread had before, and gives them back when it is dropped.
pub struct Confinement(cpu_set_t);

impl Context {
    /// Confines this thread to `server_cpulist`, if that is set. The server does the same, but only
    /// after it has loaded its modules, so the threads that they start would be left out.
    pub fn keep_to_server_cpus(&self) -> Option<Confinement> {
        let cpus = parse_list(&self.server_setting::<String>("server_cpulist")?)?;
        // SAFETY: all zeros is an empty set, every CPU is within its size, and the calls are told
        // that size.
        unsafe {
            let (mut before, mut wanted) = (std::mem::zeroed(), std::mem::zeroed());
            cpus.into_iter().for_each(|cpu| libc::CPU_SET(cpu, &mut wanted));
            (libc::sched_getaffinity(0, size_of::<cpu_set_t>(), &mut before) == 0
                && libc::sched_setaffinity(0, size_of::<cpu_set_t>(), &wanted) == 0)
                .then(|| Confinement(before))
        }
    }
}

impl Drop for Confinement {
    fn drop(&mut self) {
        // SAFETY: the call is told the size of the set.
        unsafe { libc::sched_setaffinity(0, size_of::<cpu_set_t>(), &self.0) };
    }
}

/// Reads a list such as `0,2-3,8-15:2`, where `:2` means every second CPU.
fn parse_list(list: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for part in list.split(',') {
        let (span, step) = part.split_once(':').unwrap_or((part, "1"));
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        let [first, last, step] = [first, last, step].map(|number| number.parse::<usize>().ok());
        let last = last?.min(libc::CPU_SETSIZE as usize - 1);
        cpus.extend((first?..=last).step_by(step.filter(|&step| step > 0)?));
    }
    Some(cpus)
}
