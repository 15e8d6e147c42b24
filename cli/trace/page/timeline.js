// Which part of the trace the canvas shows, and how the pointer moves it.

const AXIS = 22, PATH_ROW = 18, TOP = AXIS + PATH_ROW, HEADING = 22, ROW = 26, CAPTION = 14;
const WIDE_GUTTER = 140, NARROWEST_WITH_GUTTER = 600, SHORTEST_SPAN = 200;

/** @typedef {{lane: Lane, top: number, opensProcess: boolean}} Place */

class Timeline {
  /** @param {Trace} trace @param {(slice?: Slice) => void} onClick @param {() => void} onDraw */
  constructor(trace, onClick, onDraw) {
    this.trace = trace;
    this.onDraw = onDraw;
    this.canvas = canvasById('timeline');
    this.scroller = byId('lanes');
    this.from = 0;
    this.span = 1;
    this.gutter = 0;
    this.width = 1; // right of the gutter
    this.height = 1;
    this.showsPlumbing = false;
    /** @type {Step | undefined} */
    this.step = undefined;
    /** @type {Leg[]} */
    this.path = [];
    /** @type {Slice | undefined} */
    this.selected = undefined;
    // Each of these is some slices, by their rows.
    this.stepRows = rowsOf([]);
    this.matches = rowsOf([]);
    this.sick = HEALTH.slice(1).map(colour => rowsOf(trace.slices.filter(slice => slice.colour === colour)));
    /** @type {Place[]} */
    this.places = [];
    /** @type {Map<Slice[], number>} */
    this.tops = new Map(); // of the rows that are shown
    this.pending = false;
    this.listenToPointer(onClick);
    this.scroller.onscroll = () => this.redraw();
    new ResizeObserver(() => this.layOut()).observe(this.scroller);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.redraw());
  }

  /** @param {Step | undefined} step */
  choose(step) {
    this.step = step;
    this.path = step ? this.trace.pathOf(step) : [];
    this.stepRows = rowsOf(step ? this.trace.slicesOf(step) : []);
    this.layOut();
  }

  // ---- Where things are ----

  /** @param {Slice[]} row */
  isWanted(row) {
    if (this.selected && this.selected.row === row) return true;
    return this.step ? this.stepRows.has(row) : row.length > 0;
  }

  /** @param {Lane} lane */
  isShown(lane) {
    // A pipeline's branch works ahead of any step.
    if (lane.name.startsWith('branch') && lane.turns.length) return true;
    const isAskedFor = this.showsPlumbing || Boolean(this.selected && this.selected.lane === lane);
    return (isAskedFor || !lane.isPlumbing) && [lane.turns, lane.nodes, ...lane.waits].some(row => this.isWanted(row));
  }

  // While a step is chosen, only the lanes that work for it.
  layOut() {
    const {clientWidth, clientHeight} = this.scroller;
    this.gutter = clientWidth < NARROWEST_WITH_GUTTER ? 0 : WIDE_GUTTER;
    this.width = Math.max(clientWidth - this.gutter, 1);
    this.height = clientHeight;
    this.places = [];
    this.tops.clear();
    let top = 0, process = -1;
    for (const lane of this.trace.lanes.filter(each => this.isShown(each))) {
      top += (lane.process === process ? 0 : HEADING) + (this.gutter ? 0 : CAPTION);
      this.places.push({lane, top, opensProcess: lane.process !== process});
      this.tops.set(lane.turns, top).set(lane.nodes, top);
      for (const row of lane.waits.filter(each => this.isWanted(each))) this.tops.set(row, top += ROW);
      top += ROW;
      process = lane.process;
    }
    byId('extent').style.height = `${TOP + top}px`;
    this.canvas.style.height = `${clientHeight}px`;
    this.redraw();
  }

  /** @param {number} time */
  x(time) { return this.gutter + (time - this.from) * this.width / this.span; }
  /** @param {number} x */
  timeAt(x) { return this.from + (x - this.gutter) * this.span / this.width; }

  /**
   * NaN for a row that is not shown.
   * @param {Slice[]} row
   */
  y(row) { return TOP + (this.tops.get(row) ?? NaN) - this.scroller.scrollTop; }

  /** @param {number} x @param {number} y */
  sliceAt(x, y) {
    const rows = [...this.tops.keys()].filter(row => y >= this.y(row) && y < this.y(row) + ROW).reverse();
    for (const reach of x < this.gutter || y < TOP ? [] : [0, 4]) {
      for (const row of rows) {
        // Of those that share a pixel, one that holds a NaN is drawn on top.
        const layers = [...this.sick.map(sick => sick.get(row) || []).reverse(), row];
        for (const layer of layers) {
          const slack = layer === row ? reach : 2, near = layer[firstFrom(layer, this.timeAt(x - slack))];
          if (near && near.start <= this.timeAt(x + slack)) return near;
        }
      }
    }
    return undefined;
  }

  /**
   * The moment nearest to `time` at which a shown lane has something.
   * @param {number} time
   */
  nearestWork(time) {
    let best = Infinity;
    for (const row of this.tops.keys()) {
      const at = firstFrom(row, time);
      for (const {start, end} of row.slice(Math.max(at - 1, 0), at + 1)) {
        const near = Math.min(Math.max(time, start), end);
        if (Math.abs(near - time) < Math.abs(best - time)) best = near;
      }
    }
    return best === Infinity ? time : best;
  }

  // ---- Moving ----

  /**
   * The one way that the view moves. It stays within the trace.
   * @param {number} from @param {number} span
   */
  setView(from, span) {
    const {start, end} = this.trace.whole, margin = Math.max((end - start) * 0.02, SHORTEST_SPAN);
    this.span = Math.min(Math.max(span, SHORTEST_SPAN), end - start + 2 * margin);
    const slack = Math.min(margin, this.span / 2);
    this.from = Math.max(Math.min(from, end + slack - this.span), start - slack);
    this.redraw();
  }

  /** @param {Stretch} stretch */
  show({start, end}, room = 1.06) {
    const span = Math.max((end - start) * room, 2000);
    this.setView((start + end - span) / 2, span);
  }

  /** @param {Slice} slice */
  reveal(slice) {
    this.show(slice, slice.shape === 'wait' ? 1.2 : 4);
    const y = this.y(slice.row);
    if (y < TOP + HEADING || y > this.height - ROW) this.scroller.scrollTop += y - (this.height + TOP) / 2;
  }

  /**
   * Without a place, it closes in on what is selected, or on the work nearest to the middle.
   * @param {number} factor @param {number} [x]
   */
  zoom(factor, x) {
    const span = Math.max(this.span * factor, SHORTEST_SPAN), middle = this.from + this.span / 2;
    const chosen = this.selected ? (this.selected.start + this.selected.end) / 2 : Infinity;
    const focus = Math.abs(chosen - middle) < this.span / 2 ? chosen : factor < 1 ? this.nearestWork(middle) : middle;
    if (x === undefined) this.setView(focus - span / 2, span);
    else this.setView(this.timeAt(x) - (this.timeAt(x) - this.from) * span / this.span, span);
  }

  /** @param {number} right @param {number} down */
  pan(right, down) {
    this.scroller.scrollTop += down;
    this.setView(this.from + right * this.span / this.width, this.span);
  }

  /** @param {(slice?: Slice) => void} onClick */
  listenToPointer(onClick) {
    const canvas = this.canvas;
    let dragged = 0, x = 0, y = 0;
    canvas.addEventListener('wheel', event => {
      if (event.offsetX < this.gutter) return; // it scrolls the lanes
      event.preventDefault();
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX, 0);
      else this.zoom(Math.exp(event.deltaY / 400), event.offsetX);
    }, {passive: false});
    canvas.addEventListener('pointerdown', event => {
      [dragged, x, y] = [0, event.clientX, event.clientY];
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener('pointermove', event => {
      if (canvas.hasPointerCapture(event.pointerId)) {
        dragged += Math.abs(x - event.clientX) + Math.abs(y - event.clientY);
        this.pan(x - event.clientX, y - event.clientY);
        [x, y] = [event.clientX, event.clientY];
      } else {
        const slice = this.sliceAt(event.offsetX, event.offsetY);
        canvas.title = slice ? `${slice.topic.title}\n${formatTime(slice.end - slice.start)}` : '';
      }
    });
    canvas.addEventListener('click', event => {
      if (dragged < 4) onClick(this.sliceAt(event.offsetX, event.offsetY));
    });
  }

  // ---- Frames ----

  redraw() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      new Frame(this).draw();
      this.onDraw();
    });
  }
}
