use super::probe::Probe;
use crate::cpu::runtime::Form;
use std::ffi::CString;
use std::fs;

const CORES: i64 = 64;
const NO_LIMIT: i64 = 1 << 48;

/// The cores, the memory, the swap, and the last two together. `@` in `mounts` is the folder that holds `files`.
fn limits(groups: &str, mounts: &str, files: &[(&str, &str)]) -> [i64; 4] {
    let folder = tempfile::tempdir().unwrap();
    let mounts = mounts.replace('@', folder.path().to_str().unwrap());
    for (name, text) in files.iter().chain(&[("groups", groups), ("mounts", &mounts)]) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }
    let paths = ["groups", "mounts"].map(|name| CString::new(folder.path().join(name).to_str().unwrap()).unwrap());
    let mut limits = [CORES, NO_LIMIT, NO_LIMIT, NO_LIMIT];
    let args = [limits.as_mut_ptr() as i64, paths[0].as_ptr() as i64, paths[1].as_ptr() as i64];
    Probe::new(Form::Hosted, "", &["limit_by_groups"]).call("limit_by_groups", &args);
    limits
}

#[test]
fn the_tightest_of_a_groups_ancestors_decides() {
    let files = [
        ("v2/memory.swap.max", "0"),
        ("v2/a/cpu.max", "250000 100000"),
        ("v2/a/memory.max", "max"),
        ("v2/a/b/cpu.max", "max 100000"),
        ("v2/a/b/memory.max", "5000"),
        ("v2/a/b/c:d/cpu.max", "80000 10000"),
        ("v2/a/b/c:d/memory.max", "9000"),
        ("v2/a/b/c:d/below/memory.max", "1"),
        ("v2/beside/cpu.max", "1000 100000"),
    ];
    let mount = "30 20 0:26 / @/v2 rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate";
    assert_eq!(limits("0::/a/b/c:d", mount, &files), [3, 5000, 0, NO_LIMIT]);
    assert_eq!(limits("0::/beside", mount, &files), [1, NO_LIMIT, 0, NO_LIMIT]);
    assert_eq!(limits("0::/", mount, &files), [CORES, NO_LIMIT, 0, NO_LIMIT]);
    // A process outside its namespace's group is not bound by it.
    assert_eq!(limits("0::/../a", mount, &files), [CORES, NO_LIMIT, NO_LIMIT, NO_LIMIT]);
    let crowded = "21 20 0:5 / /mnt/volume rw - ext4 /dev/sda rw\n".repeat(5000) + mount;
    assert_eq!(limits("0::/a/b", &crowded, &files), [3, 5000, 0, NO_LIMIT]);
}

#[test]
fn version_1_has_a_hierarchy_for_each_controller() {
    let groups = "5:cpuset:/set\n4:memory:/m/n\n3:cpuacct,cpu:/c\n1:name=systemd:/";
    let mounts = "31 20 0:27 / @/cpuset rw - cgroup cgroup rw,cpuset\n\
                  32 20 0:28 / @/cpu rw - cgroup cgroup rw,cpuacct,cpu\n\
                  33 20 0:29 / @/memory rw - cgroup cgroup rw,memory";
    let files = [
        ("cpuset/c/cpu.max", "1 1"),
        ("cpu/cpu.cfs_quota_us", "-1"),
        ("cpu/cpu.cfs_period_us", "100000"),
        ("cpu/c/cpu.cfs_quota_us", "100000"),
        ("cpu/c/cpu.cfs_period_us", "50000"),
        ("memory/m/memory.limit_in_bytes", "7000"),
        ("memory/m/n/memory.limit_in_bytes", "9223372036854771712"),
        ("memory/m/n/memory.memsw.limit_in_bytes", "8000"),
    ];
    assert_eq!(limits(groups, mounts, &files), [2, 7000, NO_LIMIT, 8000]);
}

#[test]
fn a_mount_may_start_below_the_root_and_have_any_name() {
    let mounts = "33 20 0:29 /pod\\134x2 @/other rw - cgroup cgroup rw,memory\n\
                  34 20 0:29 /pod\\134x2d1 @/my\\040groups rw - cgroup cgroup rw,memory";
    let files = [
        ("other/memory.limit_in_bytes", "1"),
        ("my groups/memory.limit_in_bytes", "7000"),
        ("my groups/in ner/memory.limit_in_bytes", "6000"),
    ];
    assert_eq!(limits("4:memory:/pod\\x2d1", mounts, &files)[1], 7000);
    assert_eq!(limits("4:memory:/pod\\x2d1/in ner", mounts, &files)[1], 6000);
}
