//! Corners of the range guard. `every_command` and `cluster` test it for each command.

use crate::on_each_server;

#[test]
fn an_escaped_name_is_checked_as_the_key_it_names() {
    on_each_server("", |server, admin| {
        admin.check("BM.ADD k\\[1..2] 5", 1);
        admin.check("KEYS *", r#"["k[1..2]"]"#);
        // This pattern matches only names with a backslash.
        admin.ok("ACL SETUSER u on nopass +@all ~k\\\\*");
        let mut user = server.client();
        user.ok("AUTH u any");
        for command in [
            "BM.GETBIT k\\[1..2] 5",
            "BM.ADD k\\[1..2] 6",
            "BM.COUNT OR k\\[1..2]",
            "BM.HISTOGRAM WHERE k\\[1..2] KEYS k\\",
        ] {
            user.refuses(command, "NOPERM");
        }
        assert_eq!(admin.ok("ACL LOG 1").items()[0].field("object").text(), "k[1..2]");
    });
}

#[test]
fn keys_that_look_like_options_are_still_keys() {
    on_each_server("", |server, admin| {
        admin.setup(
            "BM.ADD KEYS 1 2; BM.ADD WHERE 2 3; BM.ADD secret 2; ACL SETUSER u on nopass \
            +@all ~KEYS ~WHERE",
        );
        let mut user = server.client();
        user.ok("AUTH u any");
        user.check("BM.HISTOGRAM WHERE KEYS KEYS WHERE KEYS", "[1, 1]");
        user.refuses("BM.HISTOGRAM WHERE KEYS KEYS WHERE secret", "NOPERM");
        user.refuses("BM.HISTOGRAM WHERE secret KEYS KEYS", "NOPERM");
        admin.check(
            "COMMAND GETKEYS BM.STORE EX EX 5 PLAIN OR PLAIN b[1..2]",
            r#"["EX", "PLAIN", "b[1..2]"]"#,
        );
    });
}

#[test]
fn an_expired_key_of_a_range_is_missing() {
    on_each_server("", |_, client| {
        client.setup(
            "DEBUG SET-ACTIVE-EXPIRE 0; BM.ADD d1 1; BM.ADD d2 2; PEXPIRE d2 1; DEBUG SLEEP 0.01",
        );
        client.check("BM.COUNT OR d[1..2] d2", 1);
    });
}

#[test]
fn a_replay_needs_the_permissions_of_what_it_carries() {
    on_each_server("", |server, admin| {
        admin.setup("BM.ADD k 1; BM.ADD secret 1; ACL SETUSER u on nopass +@all -bm.convert ~k");
        let mut user = server.client();
        user.ok("AUTH u any");
        user.refuses("BM.REPLAY k BM.REM secret 1", "NOPERM");
        user.refuses("BM.REPLAY k BM.CONVERT k PLAIN", "NOPERM");
        user.refuses("BM.REPLAY k BM.REPLAY k BM.REM k 1", "does not carry");
        user.refuses("BM.REPLAY k DEL k", "does not carry");
        user.check("BM.REPLAY k bm.rem k 1", 1);
    });
}
