// The page of a campaign.
"use strict";

const MOST_VERDICTS = 4;
const FIRST_FIGURE_ROWS = 64;
const MOST_DRAWN_AT_ONCE = 100; // configurations

// Of two, the verdict says it all.
const isRanked = campaign => campaign.ranking.length > 2;

// All figures show one metric, which each section lets the reader choose.
function metricChooser(campaign) {
  const {metrics} = campaign;
  const names = metrics.map(metric => metric.label);
  const select = chooser("Metric", names, 0, index => {
    campaign.shownMetric = metrics[index];
    redraw();
  });
  drawings.add(() => (select.selectedIndex = metrics.indexOf(campaign.shownMetric)));
  return select;
}

const metricFigure = (campaign, name, draw, caption) =>
  figure(
    name,
    () => draw(campaign, campaign.shownMetric),
    caption,
    () => [campaign.shownMetric.name],
  );

// A thousand rows would take a second to draw.
function allRowsButton(campaign) {
  const count = campaign.configurations.length;
  const button = element("button.more", `Show all ${plural(count, "configuration")}`);
  button.onclick = () => {
    campaign.figureRows = Infinity;
    redraw();
  };
  drawings.add(() => (button.hidden = count <= campaign.figureRows));
  return button;
}

function parameterSection(campaign) {
  const parameters = sweptParameters(campaign);
  if (parameters.length === 0) return null;
  let parameter = parameters.find(p => p.isNumeric) ?? parameters[0];
  const names = parameters.map(p => p.name);
  const choose = index => {
    parameter = parameters[index];
    redraw();
  };
  return section(
    "Against a parameter",
    [
      metricChooser(campaign),
      names.length > 1 && chooser("Parameter", names, parameters.indexOf(parameter), choose),
    ],
    figure(
      "parameter",
      () => drawParameter(campaign, campaign.shownMetric, parameter),
      `Means with their ${confidenceOf(campaign)} confidence intervals. Those of one colour ` +
        "differ in this parameter alone.",
      () => [parameter.name, campaign.shownMetric.name],
    ),
  );
}

function frontSection(campaign) {
  return (
    campaign.ranking.some(entry => entry.pareto) &&
    section(
      "Energy against time",
      null,
      figure(
        "front",
        () => drawFront(campaign),
        "Filled points are the Pareto front: by their means, no other beats them in both energy " +
          `and time. Bars are ${confidenceOf(campaign)} confidence intervals.`,
        () => ["energy", "seconds"],
      ),
    )
  );
}

function resultsSection(campaign) {
  return section(
    "Results",
    metricChooser(campaign),
    metricFigure(
      campaign,
      "results",
      drawResults,
      "Each point is a run; hollow ones are outliers, and are counted. Bars are the " +
        `${confidenceOf(campaign)} confidence intervals of the mean and of the ratio.`,
    ),
    allRowsButton(campaign),
    metricFigure(
      campaign,
      "order",
      drawOrder,
      "The same runs over time: a slope means that the machine drifted." +
        (campaign.runs.every(isKept) ? "" : " Crosses mark the runs that were left out."),
    ),
  );
}

function baselineSection(campaign) {
  const candidates = [...campaign.baselines.values()].flat();
  if (candidates.length === 0) return null;
  const pair = element("div", {id: "pair"});
  const choose = index => pair.replaceChildren(...pairTable(campaign, candidates[index]));
  choose(0);
  const labels = candidates.map(c => c.label);
  // With one baseline, the figure of the results already has each candidate beside it.
  const hasFigure = campaign.baselines.size > 1;
  return section(
    "Beside the baseline",
    hasFigure && metricChooser(campaign),
    isRanked(campaign) && verdicts(campaign),
    hasFigure && [
      metricFigure(
        campaign,
        "baselines",
        drawPairs,
        "Each baseline is grey, and its candidates follow it with their ratios to it.",
      ),
      allRowsButton(campaign),
    ],
    labels.length > 1 && element("p", "Candidate ", chooser("Candidate", labels, 0, choose)),
    pair,
  );
}

function campaignProblems(campaign) {
  const {done_runs: done, planned_runs: planned, excluded_runs: leftOut, block_step} = campaign;
  return problemList(
    [
      !campaign.finished && {
        severity: "warning",
        text: `Not finished: ${digits(done)} of ${plural(planned, "run")} are done.`,
      },
      leftOut > 0 && {
        severity: "loss",
        text: `Left out of every mean: ${plural(leftOut, "failed or invalid run")}.`,
      },
      block_step > 1 && {
        severity: "note",
        text: `The figures of runs show one block in ${block_step}. Means and ratios are of all.`,
      },
      ...campaign.notes.map(text => ({severity: "note", text})),
    ].filter(Boolean),
  );
}

function verdicts(campaign) {
  const list = element("div", {id: "verdicts"});
  const headlines = campaign.configurations
    .map(c => c.comparisons.get(campaign.headline_metric))
    .filter(Boolean);
  const verdict = c => element(`p.verdict.${toneOf(c)}`, element("span", c.text));
  return [list, showFirst(MOST_VERDICTS, list, headlines, verdict, "comparisons")];
}

function winner(campaign) {
  const tone = campaign.ranking.some(entry => isTied(campaign, entry)) ? "faint" : "good";
  return element(`p.verdict.${tone}`, {id: "winner"}, element("span", campaign.winner));
}

function campaignTitle({configurations}) {
  if (configurations.length !== 2)
    return `Campaign of ${plural(configurations.length, "configuration")}`;
  const pair = [...configurations].sort((a, b) => !a.baseline - !b.baseline);
  return distinctLabels(pair.map(c => c.name)).join(" against ");
}

// Nobody can press a button on paper. A very large campaign would fill hundreds of pages, though.
function showAllInPrint({configurations}) {
  if (configurations.length > FIRST_FIGURE_ROWS) return;
  addEventListener("beforeprint", () =>
    document.querySelectorAll(".more:not([hidden])").forEach(button => button.click()),
  );
}

showPage(campaignTitle, campaign => {
  unpackCampaign(campaign);
  campaign.shownMetric = metricNamed(campaign, campaign.headline_metric) ?? campaign.metrics[0];
  campaign.figureRows = FIRST_FIGURE_ROWS;
  drawsOutOfSight = campaign.configurations.length <= MOST_DRAWN_AT_ONCE;
  showAllInPrint(campaign);
  const leftOut = campaign.runs.filter(run => !isKept(run));
  const machine = campaign.machine ?? {};
  return [
    pageHeader(campaignTitle(campaign), [
      plural(campaign.done_runs, "run"),
      campaign.region && `region ${campaign.region}`,
      machine.hostname,
      known(campaign.idle?.watts) && `idle power ${quantity(campaign.idle.watts, "W")}`,
    ]),
    isRanked(campaign) ? winner(campaign) : verdicts(campaign),
    campaignProblems(campaign),
    campaign.metrics.length > 0 && [
      isRanked(campaign) && rankingSection(campaign),
      parameterSection(campaign),
      isRanked(campaign) && frontSection(campaign),
      resultsSection(campaign),
      baselineSection(campaign),
      meansSection(campaign),
    ],
    leftOutSection(leftOut),
    configurationsSection(campaign),
    campaign.method && section("Method", null, element("p", campaign.method)),
    section("Machine", null, factList([...Object.entries(machine), ["seed", campaign.seed]])),
  ];
});
