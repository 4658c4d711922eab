// A video that follows the plots. While it runs by itself, it is the plots that follow it.

const SEEK_BEYOND_SECONDS = 0.25;
const NUDGE = 0.25;

class SyncedVideo {
  // It has a picture for each recorded frame, or else for each control from `since` on.
  constructor(video, pane, since) {
    Object.assign(this, { video, pane, since, hz: pane.episode.actions.hz });
    this.canRun = since !== null || pane.moments.at(-1).frame === pane.moments.length - 1;
  }

  // The stop that it has run to, with the part of a frame that has passed.
  get playhead() {
    if (!this.running) return undefined;
    const frames = this.video.currentTime * this.hz;
    const stop = this.since === null ? frames : this.pane.stopAt(this.since + Math.floor(frames)) + (frames % 1);
    return Math.min(stop, this.pane.moments.length - 1);
  }

  // A video that `leads` keeps the clock. Any other is sped up or slowed until it agrees.
  show(stop, speed, leads) {
    const { video, pane } = this;
    const moment = pane.moments[Math.floor(stop)];
    const frame = this.since === null ? moment.frame : moment.control - this.since;
    const runs = this.canRun && speed > 0 && frame >= 0 && video.readyState > 0 && stop < pane.moments.length - 1;
    const time = (Math.max(frame, 0) + 0.5) / this.hz;
    const ahead = video.currentTime - time;
    video.parentElement.classList.toggle(this.since === null ? "unseen" : "waiting", frame < 0);
    if (!runs) video.pause();
    const tolerance = runs && this.running ? SEEK_BEYOND_SECONDS * speed + 1 / this.hz : 0.1 / this.hz;
    if (video.readyState && !video.seeking && Math.abs(ahead) > tolerance) video.currentTime = time;
    const rate = speed * (leads || Math.abs(ahead) * this.hz < 1 ? 1 : 1 - NUDGE * Math.sign(ahead));
    if (runs && video.playbackRate !== rate) video.playbackRate = rate;
    if (runs && !this.running) video.play().catch((error) => (this.canRun &&= error.name === "AbortError"));
    this.running = runs;
  }
}
