// The tables of a campaign's page.
"use strict";

// In a narrow table a figure may break before its interval, and nowhere else.
const wrapping = text => element("span.wraps", text.replace(/ (?![[\u00b1])/g, "\u00a0"));
const meanCell = (figures, metric) => wrapping(meanText(figures, metric.unit));
const ratioCell = ratio => wrapping(ratioText(ratio));
const nameCell = ({name, label}) => element("span", {title: name}, label);

const METRIC_COLUMN = {
  title: "Metric",
  text: true,
  value: row => row.metric.label,
  show: ({metric}) => [
    metric.label,
    metric.note && mark(metric.note.split(":")[0], "warn", metric.note),
  ],
};

// `ratio` gives the comparison of a row, if it has one.
const ratioColumns = ratio => [
  {
    title: "Ratio",
    value: row => ratio(row)?.ratio,
    show: row => ratio(row) && ratioCell(ratio(row)),
  },
  {
    title: "Verdict",
    text: true,
    value: row => ratio(row)?.verdict,
    show: row => ratio(row) && element(`span.${toneOf(ratio(row))}`, ratio(row).verdict),
  },
];

function rankingSection(campaign) {
  const headline = metricNamed(campaign, campaign.headline_metric);
  const time = metricNamed(campaign, "seconds");
  const rows = campaign.ranking.map((entry, i) => ({...entry, place: i + 1}));
  const meanColumn = metric => {
    const figures = row => campaign.byName.get(row.name).metrics[metric.name];
    return {
      title: metricTitle(metric),
      value: row => figures(row)?.mean,
      show: row => meanCell(figures(row), metric),
    };
  };
  const tied = row => isTied(campaign, row);
  const name = row => [
    nameCell(campaign.byName.get(row.name)),
    row.pareto && [" ", mark("Pareto", "good", "No other beats it in both energy and time")],
  ];
  return section(
    "Ranking",
    null,
    table(
      rows,
      [
        {title: "#", value: row => row.place},
        {title: "Configuration", text: true, value: row => row.name, show: name},
        meanColumn(headline),
        time && time !== headline && meanColumn(time),
        {
          title: "Ratio to the first",
          value: row => (row.to_first ? row.to_first.ratio : 1),
          show: row =>
            row.to_first && element(tied(row) ? "span.faint" : "span", ratioCell(row.to_first)),
        },
      ],
      {noun: "configurations"},
    ),
    element(
      "p.faint",
      `Means with ${confidenceOf(campaign)} confidence intervals. Those of the ratios are ` +
        "corrected for all pairs.",
      rows.some(tied) && " A ratio in grey shows no difference to the first.",
    ),
  );
}

// Every metric of one candidate, beside that of its baseline.
function pairTable(campaign, candidate) {
  const meanColumn = (title, {metrics}) => ({
    title,
    value: ({metric}) => metrics[metric.name]?.mean,
    show: ({metric}) => meanCell(metrics[metric.name], metric),
  });
  return [
    element("p", element("b", candidate.name), " against ", element("b", candidate.baseline)),
    table(
      campaign.metrics.map(metric => ({metric})),
      [
        METRIC_COLUMN,
        meanColumn("Baseline", campaign.byName.get(candidate.baseline)),
        meanColumn("Candidate", candidate),
        ...ratioColumns(row => candidate.comparisons.get(row.metric.name)),
      ],
      {noun: "metrics", sortable: false},
    ),
  ];
}

function meansSection(campaign) {
  const rows = campaign.metrics.flatMap(metric =>
    campaign.configurations
      .filter(({metrics}) => metrics[metric.name])
      .map(c => ({...c, metric, figures: c.metrics[metric.name]})),
  );
  const ratio = row => row.comparisons.get(row.metric.name);
  const hasOutliers = campaign.outliers > 0;
  return section(
    "Means and ratios",
    null,
    table(
      rows,
      [
        METRIC_COLUMN,
        {title: "Configuration", text: true, value: row => row.name, show: nameCell},
        {title: "Runs", value: row => row.figures.runs},
        {
          title: `Mean, ${confidenceOf(campaign)} CI`,
          value: row => row.figures.mean,
          show: row => meanCell(row.figures, row.metric),
        },
        ...ratioColumns(ratio),
        hasOutliers && {
          title: "Mean without outliers",
          value: row => row.figures.without_outliers?.mean,
          show: row => meanCell(row.figures.without_outliers, row.metric),
        },
        hasOutliers && {
          title: "Ratio without",
          value: row => ratio(row)?.without_outliers?.ratio,
          show: row => ratio(row) && ratioCell(ratio(row).without_outliers),
        },
      ],
      {first: 24},
    ),
  );
}

function leftOutSection(runs) {
  return (
    runs.length > 0 &&
    section(
      "Runs left out",
      null,
      table(
        runs,
        [
          {title: "Run", value: run => run.run},
          {title: "Configuration", text: true, value: run => run.configuration},
          {title: "Status", text: true, value: run => run.status},
          {title: "Reason", text: true, value: run => run.reason},
        ],
        {noun: "runs"},
      ),
    )
  );
}

function configurationsSection(campaign) {
  return section(
    "Configurations",
    null,
    table(
      campaign.configurations,
      [
        {title: "Name", text: true, value: c => c.name},
        {
          title: "Command",
          text: true,
          value: c => c.command,
          show: c => element("code", c.command),
        },
        {
          title: "Parameters",
          text: true,
          value: c =>
            Object.entries(c.parameters ?? {})
              .map(pair => pair.join("="))
              .join(", "),
        },
        {title: "Baseline", text: true, value: c => c.baseline},
        !campaign.idle &&
          campaign.configurations.some(c => c.idle) && {
            title: "Idle power",
            value: c => c.idle?.watts,
            show: c => c.idle && quantity(c.idle.watts, "W"),
          },
      ],
      {noun: "configurations"},
    ),
  );
}
