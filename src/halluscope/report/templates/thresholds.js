// Every choice was measured and worded when the report was made. This only looks one up.
const chooser = document.getElementById("chooser");
const choices = JSON.parse(chooser.dataset.choices);
const [field, text, command] = ["input", "p", "code"].map((tag) => chooser.querySelector(tag));

function show() {
  const choice = choices.findLast((found) => found.percent <= field.valueAsNumber);
  text.textContent = choice ? choice.text : "Give a percentage of 0.5 or more.";
  command.parentElement.hidden = !(choice?.threshold && chooser.dataset.command);
  command.textContent = chooser.dataset.command.replace(/(.*)THRESHOLD/s, (_, start) => start + choice?.threshold);
}

field.addEventListener("input", show);
// After Back, a browser puts the old number into the field without an input event.
window.addEventListener("pageshow", show);
chooser.hidden = false;
show();
