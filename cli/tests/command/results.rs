use crate::{Folder, run};

#[test]
fn results_go_by_label_or_id() {
    let folder = Folder::new().with("s", "//b\na \"b\"\t//b\n/a!map{'k':@k,'p':$p}\n/a='x'\n/z\n");
    folder.run("match -s s --results --lines -p p=1", "<a k='&#9;'><b>x</b></a>\n{\"b\":[1.0,null]}\n<c/>").assert_prints(
        0,
        &[
            r#"{"source":"-","line":1,"matches":[1,"a \"b\"",3,4],"results":{"1":["<b>x</b>"],"a \"b\"":["<b>x</b>"],"3":[{"k":"\t","p":"1"}],"4":[]}}"#,
            r#"{"source":"-","line":2,"matches":[1,"a \"b\""],"results":{"1":["1.0","null"],"a \"b\"":["1.0","null"]}}"#,
            r#"{"source":"-","line":3,"matches":[],"results":{}}"#,
        ],
    );
}

#[test]
fn results_past_a_limit_are_reported() {
    let limits = "--max-result-bytes 22 --max-total-result-bytes 45";
    run(&format!("match --results {limits} -e /a -e //b -e /a/b -e //b/."), "<a><b/></a>").assert_prints(
        1,
        &[concat!(
            r#"{"source":"-","matches":[1,2,3,4],"results":{"2":["<b/>"],"3":["<b/>"]},"result_errors":{"#,
            r#""1":"the results are longer than the limit of 22 bytes (max_result_bytes)","#,
            r#""4":"the message's results together are longer than the limit of 45 bytes (max_total_result_bytes)"}}"#
        )],
    );
}

#[test]
fn long_answers_stay_whole_and_in_order() {
    let messages: Vec<_> = (0..4).map(|number| format!("<a>{}</a>", number.to_string().repeat(200_000))).collect();
    let outcome = Folder::new().with("s", "/a\n".repeat(30)).run("match -s s --results -l -j 3", messages.join("\n"));
    assert_eq!((outcome.status, outcome.stdout.lines().count()), (0, 4));
    for (line, message) in outcome.stdout.lines().zip(&messages) {
        let answer: serde_json::Value = serde_json::from_str(line).unwrap();
        assert!((1..=30).all(|id| answer["results"][id.to_string()][0] == **message));
    }
}

#[test]
fn locations_stand_beside_the_results() {
    let folder = Folder::new().with("s", "one\t//b\none\tcount(//b)\n//b\n/a='x'\n//*\n");
    folder.run("match -s s --results --locations --max-result-bytes 50", "<a>\n <b>x</b></a>").assert_prints(
        1,
        &[concat!(
            r#"{"source":"-","matches":["one",3,5],"results":{"one":["<b>x</b>",1],"3":["<b>x</b>"]},"locations":{"#,
            r#""one":[{"line":2,"column":2,"path":"/a/b"},null],"3":[{"line":2,"column":2,"path":"/a/b"}]},"#,
            r#""result_errors":{"5":"the results are longer than the limit of 50 bytes (max_result_bytes)"}}"#
        )],
    );
    assert_eq!(run("match --locations -e /a", "").status, 2);
}

#[test]
fn the_locations_of_records_are_in_their_document() {
    let places = |arguments: &str, input: &str| -> Vec<_> {
        let outcome = run(&format!("match --results --locations --records /item -e /item/n {arguments}"), input);
        let answers = outcome.stdout.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        let locations = answers.map(|answer| answer["locations"]["1"][0].clone());
        locations.map(|at| (at["line"].as_u64().unwrap(), at["column"].as_u64().unwrap())).collect()
    };
    let document = format!("[{}]", vec!["{\"n\":1}"; 5000].join(",\r\n "));
    assert_eq!(places("-j 2", &document), Vec::from_iter((1..=5000).map(|line| (line, 7))));
    assert_eq!(places("--lines", "[{\"n\":1},{\"n\":2}]\n [{\"n\":3}]"), [(1, 7), (1, 15), (1, 8)]);
}
