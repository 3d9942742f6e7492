//! Memory is a value, which must not be copied as a program goes.

use crate::support::Folder;

/// A copy at each step would move terabytes.
#[test]
fn a_load_does_not_keep_an_old_state_alive() {
    let folder = Folder::new();
    folder.write(
        "case.mim",
        "let M = %mem.M 0;
        rec Tree = [left: %mem.Ptr0 Tree, right: %mem.Ptr0 Tree];
        let Link = %mem.Ptr0 Tree;
        fun grow (mem: M, depth: Nat): [M, Link] =
            (more, cn () = return (mem, %core.bitcast Link 0))#(%core.ncmp.e (depth, 0)) ()
            where
                con more () =
                    ret (mem, left) = grow $ (mem, %core.nat.sub (depth, 1));
                    ret (mem, right) = grow $ (mem, %core.nat.sub (depth, 1));
                    let (mem, node) = %mem.alloc (Tree, 0) mem;
                    return (%mem.store (mem, node, (left, right)), node);
            end;
        fun fell (mem: M, link: Link): [M, Nat] =
            (more, cn () = return (mem, 0))#(%core.ncmp.e (%core.bitcast Nat link, 0)) ()
            where
                con more () =
                    let (mem, node) = %mem.load (mem, link);
                    ret (mem, a) = fell $ (%mem.store (mem, link, ‹2; %core.bitcast Link 0›), node#left);
                    ret (mem, b) = fell $ (mem, node#right);
                    return (%mem.free (mem, link), %core.nat.add (1, %core.nat.add (a, b)));
            end;
        fun extern f (mem: M, depth: Nat): [M, Nat] = ret tree = grow $ (mem, depth); fell (tree, return);",
    );
    assert_eq!(folder.mindc(&["run", "case.mim", "--backend=native", "--input", "depth=20"]).succeeds(), "1048575\n");
}
