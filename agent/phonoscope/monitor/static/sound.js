// Sounds open alerts, and a page that has gone blind, on each browser where that is switched on.
"use strict";
{
  // Seconds between soundings, and the pitches in Hz. All are chosen by ear.
  const signals = {
    urgent: { everyS: 10, pitches: [880, 880, 880, 1175, 1175] },
    alert: { everyS: 60, pitches: [660, 880] },
    blind: { everyS: 30, pitches: [440, 330] },
  };
  const blindAfterMs = 10000; // outlasts a restart of the monitor
  const button = document.getElementById("sound");
  const isOn = () => localStorage.getItem("sound") === "on";
  let audio;
  let blindSince = null;

  function play(pitches) {
    pitches.forEach((frequency, index) => {
      const at = audio.currentTime + 0.25 * index;
      const tone = new OscillatorNode(audio, { frequency, type: "triangle" });
      const volume = new GainNode(audio, { gain: 0 });
      volume.gain.setTargetAtTime(0.6, at, 0.01);
      volume.gain.setTargetAtTime(0, at + 0.15, 0.01);
      tone.connect(volume).connect(audio.destination);
      tone.start(at);
      tone.stop(at + 0.22);
    });
  }

  function attend() {
    if (isOn()) audio ??= new AudioContext();
    const canSound = isOn() && audio.state === "running";
    if (button) {
      // A browser keeps a page silent until someone has touched it.
      const label = canSound ? "Sound is on" : isOn() ? "Tap to allow sound" : "Sound is off";
      if (button.textContent !== label) button.textContent = label;
      button.classList.toggle("blocked", isOn() && !canSound);
      button.hidden = false;
    }
    const isBlind = ["lost", "fault"].some((id) => document.getElementById(id)?.textContent.trim());
    blindSince = isBlind ? (blindSince ?? Date.now()) : null;
    const { need, open = "" } = document.getElementById("calls")?.dataset ?? {};
    const isLongBlind = isBlind && Date.now() - blindSince >= blindAfterMs;
    const signal = signals[isLongBlind && need !== "urgent" ? "blind" : need];
    if (!signal || !canSound) return;
    // Kept for the tab, so that going to another page does not sound it all again.
    const last = JSON.parse(sessionStorage.getItem("sounded")) ?? { at: 0, open: [] };
    const isNew = open.split(" ").some((id) => !last.open.includes(id));
    if (isNew || Math.abs(Date.now() - last.at) >= 1000 * signal.everyS) {
      play(signal.pitches);
      sessionStorage.setItem("sounded", JSON.stringify({ at: Date.now(), open: open.split(" ") }));
    }
  }

  button?.addEventListener("click", async () => {
    const switchOn = button.textContent !== "Sound is on";
    localStorage.setItem("sound", switchOn ? "on" : "off");
    if (switchOn) {
      await (audio ??= new AudioContext()).resume();
      play([660]);
    }
    attend();
  });
  for (const touch of ["click", "keyup"]) addEventListener(touch, () => audio?.resume());
  attend();
  setInterval(attend, 1000);
}
