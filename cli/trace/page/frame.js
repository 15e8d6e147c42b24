// One picture of the timeline. It costs by its pixels, not by the records: slices that touch become one band.

const FONT = '11px system-ui, sans-serif';
const BLANK_HINT = 'Nothing ran here. Press 0 for the whole trace.';
const MOST_ARROWS = 150; // more would hide the lanes, so they appear on zooming in
const THINNEST = 1.5, NARROWEST_LABELLED = 28, STEP_COLOURS = 6;
// Within a row, from its top.
const SLICE_TOP = 2, SLICE_HEIGHT = 18, MARK_TOP = 21;

/** @param {number} step */
const colourOfStep = step => `step-${step % STEP_COLOURS}`;

// Draws on a canvas, in the colours of page.css.
class Pen {
  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    const {clientWidth, clientHeight} = canvas;
    const across = Math.round(clientWidth * devicePixelRatio), down = Math.round(clientHeight * devicePixelRatio);
    if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, {width: across, height: down});
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d', {alpha: false}));
    this.context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.context.font = FONT;
    this.context.textBaseline = 'middle';
    this.style = getComputedStyle(canvas);
    /** @type {Map<string, string>} */
    this.colours = new Map();
    this.current = '';
    this.box('paper', 0, 0, clientWidth, clientHeight);
  }

  /** @param {string} name */
  use(name) {
    if (name === this.current) return;
    const colour = this.colours.get(name) || this.style.getPropertyValue(`--${name}`);
    this.colours.set(name, colour);
    this.context.fillStyle = this.context.strokeStyle = colour;
    this.current = name;
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  box(colour, x, y, width, height, alpha = 1) {
    this.use(colour);
    this.context.globalAlpha = alpha;
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  outline(colour, x, y, width, height) {
    this.use(colour);
    this.context.lineWidth = 1.5;
    this.context.strokeRect(x, y, width, height);
  }

  /**
   * A text that is too long loses its beginning, as nodes' names differ at their ends.
   * @param {string} colour @param {string} text @param {number} x @param {number} y @param {number} room
   */
  label(colour, text, x, y, room) {
    let shown = text;
    for (let kept = text.length, width; (width = this.context.measureText(shown).width) > room;) {
      kept = Math.min(Math.floor(kept * room / width), kept - 1);
      if (kept < 3) return;
      shown = `…${text.slice(-kept)}`;
    }
    this.use(colour);
    this.context.fillText(shown, x, y);
  }

  /** @param {string} colour @param {number} x0 @param {number} y0 @param {number} x1 @param {number} y1 */
  arrow(colour, x0, y0, x1, y1) {
    const {context} = this, angle = Math.atan2(y1 - y0, x1 - x0);
    this.use(colour);
    context.lineWidth = colour === 'faint' ? 0.6 : 1.3;
    context.beginPath();
    context.moveTo(x0, y0);
    context.lineTo(x1, y1);
    for (const side of [-0.45, 0.45]) {
      context.moveTo(x1 - 6 * Math.cos(angle + side), y1 - 6 * Math.sin(angle + side));
      context.lineTo(x1, y1);
    }
    context.stroke();
  }
}

class Frame {
  /** @param {Timeline} view */
  constructor(view) {
    this.view = view;
    this.right = view.gutter + view.width;
    this.until = view.from + view.span;
    this.pen = new Pen(view.canvas);
    this.isBlank = true;
  }

  draw() {
    const {view, pen} = this, ticks = this.ticks();
    const rows = [...view.tops.keys()].filter(row => view.y(row) > TOP - ROW && view.y(row) < view.height);
    for (const tick of ticks.times) pen.box('line', Math.round(view.x(tick)), 0, 1, view.height);
    for (const {lane, opensProcess} of view.places)
      if (opensProcess) pen.box('panel', 0, this.headingOf(lane), this.right, HEADING - 2);
    for (const row of rows) this.drawRow(row);
    this.drawPath();
    this.drawMessages();
    if (view.selected) this.drawSelection(view.selected);
    pen.box('paper', 0, 0, view.gutter, view.height);
    for (const place of view.places) this.drawName(place);
    if (this.isBlank)
      pen.label('faint', BLANK_HINT, view.gutter + 12, view.height - 16, view.width);
    this.drawTop(ticks);
  }

  // ---- Slices ----

  /** @param {Stretch} stretch */
  leftOf(stretch) { return Math.max(this.view.x(stretch.start), this.view.gutter - 2); }
  /** @param {Stretch} stretch */
  rightOf(stretch) {
    return Math.max(Math.min(this.view.x(stretch.end), this.right + 2), this.leftOf(stretch) + THINNEST);
  }

  /**
   * Calls `paint` for each in view, or for the first of several thin ones that touch and are alike.
   * @template {Stretch} Item @param {Item[]} row @param {(item: Item) => string} colourOf
   * @param {(item: Item, left: number, width: number, alone: boolean) => void} paint
   */
  eachBand(row, colourOf, paint) {
    const view = this.view;
    for (let at = firstFrom(row, view.from); at < row.length && row[at].start <= this.until;) {
      const first = row[at], left = this.leftOf(first), next = at + 1;
      const isThin = view.x(first.end) - left <= THINNEST;
      let right = this.rightOf(first);
      for (;;) {
        at = firstFrom(row, view.timeAt(right), at + 1);
        if (!isThin || at === row.length || right > this.right || colourOf(row[at]) !== colourOf(first)) break;
        const start = this.leftOf(row[at]), end = this.rightOf(row[at]);
        if (start > right + 1 || end - start > 2 * THINNEST) break;
        right = end;
      }
      paint(first, left, right - left, at === next);
    }
  }

  /** @param {Slice[] | undefined} slices @param {(slice: Slice) => string} colourOf */
  drawSlices(slices = [], colourOf) {
    this.eachBand(slices, colourOf, (slice, left, width, alone) => {
      const colour = colourOf(slice), top = this.view.y(slice.row) + SLICE_TOP;
      const isPale = !alone && width > 3 * THINNEST && !HEALTH.includes(colour);
      const isGround = slice.shape === 'turn' && slice.lane.nodes.length > 0;
      this.isBlank = false;
      this.pen.box(colour, left, top, Math.max(width - 0.7, THINNEST), SLICE_HEIGHT, isPale ? 0.7 : 1);
      if (!alone || width < NARROWEST_LABELLED || isGround) return;
      const ink = {turn: 'ink', other: 'faint', wait: 'on-wait'}[colour] || 'on-colour';
      this.pen.label(ink, slice.topic.title, left + 4, top + SLICE_HEIGHT / 2, width - 8);
    });
  }

  /**
   * The chosen step stands out from the others. If there is none, each computes in a colour of its own.
   * @param {Slice[]} row
   */
  drawRow(row) {
    const view = this.view, number = view.step && view.step.number;
    /** @param {Slice} slice */
    const own = slice => slice.colour;
    if (number) this.drawSlices(row, slice => slice.step ? 'other' : slice.colour);
    if (number) this.drawSlices(view.stepRows.get(row), own);
    else this.drawSlices(row, slice => slice.colour === 'compute' ? colourOfStep(slice.step) : slice.colour);
    for (const sick of view.sick) this.drawSlices(sick.get(row), own);
    this.eachBand(view.matches.get(row) || [], () => '', (_, left, width) =>
      this.pen.box('found', left, view.y(row), Math.max(width, 3), 4));
  }

  /** @param {Slice} slice */
  drawSelection(slice) {
    if (slice.end < this.view.from || slice.start > this.until) return;
    const left = this.leftOf(slice), top = this.view.y(slice.row) + SLICE_TOP;
    this.pen.outline('ink', left - 1, top - 1, this.rightOf(slice) - left + 1.5, SLICE_HEIGHT + 2);
  }

  // ---- The critical path, and messages ----

  /** @param {string} colour @param {number} sent @param {Lane} from @param {number} came @param {Lane} to */
  drawArrow(colour, sent, from, came, to, down = ROW / 2) {
    const view = this.view;
    if (from !== to && came >= view.from && sent <= this.until)
      this.pen.arrow(colour, view.x(sent), view.y(from.turns) + down, view.x(came), view.y(to.turns) + down);
  }

  // A mark under each lane for just as long as the path is there, and an arrow to the next lane that is shown.
  drawPath() {
    const view = this.view, {path} = view;
    this.eachBand(path, leg => `${leg.lane.process} ${leg.lane.name}`, (leg, left, width) =>
      this.pen.box('critical', left, view.y(leg.lane.turns) + MARK_TOP, width, 3));
    const first = firstFrom(path, view.from), end = firstFrom(path, this.until, first);
    if (end - first > 4 * MOST_ARROWS) return;
    const reach = 16; // legs on either side, to find those in lanes that are shown
    const legs = path.slice(Math.max(first - reach, 0), end + reach).filter(leg => view.tops.has(leg.lane.turns));
    legs.slice(1).forEach((leg, at) =>
      this.drawArrow('critical', legs[at].end, legs[at].lane, leg.start, leg.lane, MARK_TOP + 1));
  }

  // Each goes back through the lanes that are not shown, to the first that is.
  drawMessages() {
    const view = this.view, messages = [];
    for (const {lane} of view.places) {
      const row = view.step ? view.stepRows.get(lane.turns) || [] : lane.turns;
      const first = firstFrom(row, view.from), end = firstFrom(row, this.until, first) + 1;
      if (messages.length + end - first > MOST_ARROWS) return;
      messages.push(...row.slice(first, end));
    }
    for (const message of messages) {
      let origin = message;
      for (let hops = 0; hops < 8 && origin.parent && !view.tops.has(origin.from.turns); hops++) origin = origin.parent;
      if (view.tops.has(origin.from.turns))
        this.drawArrow('faint', origin.sent, origin.from, message.start, message.lane);
    }
  }

  // ---- The margins ----

  /** @param {Lane} lane the first of its process */
  headingOf(lane) { return this.view.y(lane.turns) - (this.view.gutter ? 0 : CAPTION) - HEADING; }

  /** @param {Place} place */
  drawName({lane, opensProcess}) {
    const {view, pen} = this, y = view.y(lane.turns);
    if (y < 0 || y > view.height + HEADING + CAPTION) return;
    if (view.gutter) pen.label('ink', lane.name, 18, y + SLICE_TOP + SLICE_HEIGHT / 2, view.gutter - 22);
    else pen.label('faint', lane.name, 8, y - CAPTION / 2 + 2, this.right);
    if (!opensProcess) return;
    const {task, pid} = view.trace.data.processes[lane.process];
    pen.box('panel', 0, this.headingOf(lane), view.gutter, HEADING - 2);
    pen.context.font = `bold ${FONT}`;
    pen.label('ink', `${task}  ·  pid ${pid}`, 8, this.headingOf(lane) + HEADING / 2, this.right);
    pen.context.font = FONT;
  }

  ticks() {
    const {from, span, width} = this.view, times = [];
    const rough = span * 110 / width, power = 10 ** Math.floor(Math.log10(rough));
    const gap = power * ([1, 2, 5].find(factor => factor * power >= rough) || 10);
    for (let count = Math.max(Math.ceil(from / gap), 0); count * gap < this.until; count++) times.push(count * gap);
    return {times, gap};
  }

  /**
   * The axis, and below it the whole of the critical path, whichever lanes are shown.
   * @param {{times: number[], gap: number}} ticks
   */
  drawTop({times, gap}) {
    const {view, pen} = this;
    pen.box('paper', 0, 0, this.right, TOP);
    pen.box('line', 0, TOP - 1, this.right, 1);
    this.eachBand(view.path, leg => leg.use, (leg, left, width) =>
      pen.box(leg.use, left, AXIS + 2, width, PATH_ROW - 7));
    pen.box('paper', 0, AXIS, view.gutter, PATH_ROW - 1);
    if (view.path.length) pen.label('ink', 'critical path', 8, AXIS + 7, view.gutter - 8);
    // The heading of the topmost process may have scrolled away.
    const topmost = view.places.filter(({lane}) => view.y(lane.turns) < TOP + HEADING).pop();
    if (topmost) pen.label('faint', view.trace.taskOf(topmost.lane), 8, AXIS / 2, view.gutter - 8);
    for (const time of times) {
      const text = formatTime(time, gap), x = view.x(time);
      if (x + pen.context.measureText(text).width < this.right) pen.label('faint', text, x, AXIS / 2, Infinity);
    }
  }
}
