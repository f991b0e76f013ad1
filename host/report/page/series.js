// A metric over time, and its figures in a selection.
"use strict";

// `runs` has [buckets, mean] or [buckets, mean, min, max] for each stretch of equal buckets.
function unpack(runs) {
  const buckets = [];
  for (const [count, mean, min = mean, max = mean] of runs)
    for (let i = 0; i < count; i++) buckets.push(known(mean) ? [min, mean, max] : null);
  return buckets;
}

class Series {
  // `readings` are nanoseconds and values in turn, where a gauge has few enough for the page.
  constructor(runs, [from, to], readings = []) {
    this.buckets = unpack(runs ?? []);
    this.from = from;
    this.step = (to - from) / this.buckets.length;
    this.readings = Array.from({length: readings.length / 2}, (_, i) => ({
      time: from + readings[2 * i] / 1e9,
      value: readings[2 * i + 1],
    })).filter(reading => known(reading.value));
    this.hasValues = this.buckets.some(Boolean);
    this.isZero = this.buckets.every(bucket => !bucket?.some(Boolean));
  }

  // `amount` is the sum of a rate. Null if nothing is known of that time.
  over(from, to) {
    const [first, last] = [from, to].map(time => (time - this.from) / this.step);
    let [min, max, sum, covered] = [Infinity, -Infinity, 0, 0];
    for (let i = Math.floor(first + 1e-9); i < last - 1e-9; i++) {
      const bucket = this.buckets[i];
      if (!bucket) continue;
      const share = Math.min(last, i + 1) - Math.max(first, i);
      min = Math.min(min, bucket[0]);
      max = Math.max(max, bucket[2]);
      sum += bucket[1] * share;
      covered += share;
    }
    return covered > 0 ? {min, mean: sum / covered, max, amount: sum * this.step} : null;
  }

  // The same to draw. A lone bucket in which one rate gives way to the next has the nearer one,
  // since their mean was never measured.
  column(from, to) {
    const figures = this.over(from, to);
    if (!figures || to - from > 1.5 * this.step) return figures;
    const at = Math.round((from - this.from) / this.step);
    const [low, high] = extent([this.buckets[at - 1], this.buckets[at + 1]].flat());
    const isLevel = bucket => bucket && bucket[0] === bucket[2];
    if (!isLevel(this.buckets[at - 1]) || !isLevel(this.buckets[at + 1])) return figures;
    if (low !== figures.min || high !== figures.max) return figures;
    const mean = figures.mean - low < high - figures.mean ? low : high;
    return {min: mean, mean, max: mean};
  }

  readingNear(time) {
    const distance = reading => Math.abs(reading.time - time);
    return this.readings.reduce((best, next) => (distance(next) < distance(best) ? next : best));
  }
}

const NO_FIGURES = {total: null, rate: null, min: null, mean: null, max: null, samples: null};

function metricBetween(metric, from, to) {
  const figures = metric.invalid ? null : metric.series.over(from, to);
  const blank = {...metric, ...NO_FIGURES, spread: null};
  if (!figures) return blank;
  const {min, mean, max, amount} = figures;
  if (metric.kind === "counter" || known(metric.rate))
    return {...blank, total: amount, rate: amount / (to - from)};
  return metric.peak ? {...blank, max} : {...blank, min, mean, max};
}

// Null if the metrics are not divided that way.
function metricsOf(metrics, {kind, item, from, to}) {
  if (kind === "all") return metrics;
  if (kind === "time") return metrics.map(metric => metricBetween(metric, from, to));
  const found = metrics
    .filter(({name}) => known(own(item.totals, name)) || own(item.gauges, name))
    .map(metric => ({
      ...metric,
      ...NO_FIGURES,
      spread: null,
      total: own(item.totals, metric.name),
      ...own(item.gauges, metric.name),
      ...own(item.marks, metric.name),
      ...(item.estimates && {estimate: own(item.estimates, metric.name)}),
    }));
  return found.length > 0 ? found : null;
}
