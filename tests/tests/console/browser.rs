#[test]
fn the_console_works_in_chromium() {
    inlet_tests::browser::playwright("local", &[]);
}
