// Light or dark: the system's, until the button says otherwise.

function followTheme(button, onChoice) {
  const system = matchMedia("(prefers-color-scheme: dark)"), { dataset } = document.documentElement;
  const repaint = () => document.querySelectorAll(".chart").forEach((chart) => chart.repaint());
  system.onchange = repaint;
  button.onclick = () => {
    dataset.theme = (dataset.theme ? dataset.theme === "dark" : system.matches) ? "light" : "dark";
    onChoice?.(dataset.theme);
    repaint();
  };
}
