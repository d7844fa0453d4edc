# Turns alerts.txt into promtool's tests: after 30 minutes, each case fires its own alert and no other.

def series($namespace): {
  series: (.series | sub("\\{"; "{namespace=\"\($namespace)\",job=\"carryover-metrics\",")),
  values
};
def case($name; $series; $firing): {
  name: $name,
  interval: "1m",
  input_series: $series,
  promql_expr_test: [{
    expr: "count by (alertname) (ALERTS{alertstate=\"firing\"})",
    eval_time: "30m",
    exp_samples: [$firing[] | { labels: "{alertname=\"\(.)\"}", value: 1 }]
  }]
};

[inputs | capture("^(?<alert>[^# ]+) +(?<series>[^ ]+) +(?<values>.+)$")]
| map(select(.alert == "-")) as $healthy
| map(select(.alert != "-")) as $faults
| {
  rule_files: ["rules.json"],
  tests: [
    case(
      "healthy, beside another release that is not";
      [($healthy[] | series("agents")), ($faults | INDEX(.series)[] | series("other"))];
      []
    ),
    ($faults | group_by(.alert)[]
      | case(.[0].alert; [$healthy + . | INDEX(.series)[] | series("agents")]; [.[0].alert]))
  ]
}
