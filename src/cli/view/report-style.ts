import { Html } from "./html.js";

export const REPORT_STYLE = new Html(`
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --text: #1c2330; --soft: #5d6878; --rule: #e2e6ec;
  --good: #17784a; --warn: #9a6200; --bad: #c62f3a; --track: #f1f3f6 }
@media (prefers-color-scheme: dark) { :root { --page: #0f1319; --card: #171c25; --text: #e3e8ef; --soft: #98a3b3;
  --rule: #29313e; --good: #56cf92; --warn: #e9b64f; --bad: #ff7d85; --track: #1e2530 } }
* { box-sizing: border-box; print-color-adjust: exact }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif }
main { max-width: 1120px; margin: auto; padding: 32px 20px }
h1 { margin: 4px 0; font-size: 28px; line-height: 1.25 }
h2 { margin: 0 0 12px; font-size: 17px }
h3 { margin: 16px 0 6px; font-size: 14px; color: var(--soft) }
p { margin: 6px 0 }
h1, h2, p, li, dd { overflow-wrap: anywhere }
section, .figures div { background: var(--card); border: 1px solid var(--rule); border-radius: 10px }
section { margin-top: 16px; padding: 18px 20px }
section.failure { border-color: var(--bad); border-left-width: 5px }
.soft, footer { color: var(--soft) } .good { color: var(--good) } .warn { color: var(--warn) } .bad { color: var(--bad) }
footer { margin-top: 20px; font-size: 13px }
.badge { border: 1.5px solid; border-radius: 99px; padding: 2px 12px; margin-left: 8px; font-size: 15px;
  vertical-align: middle; white-space: nowrap }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 12px; margin: 20px 0 0 }
.figures div { padding: 12px 20px } dt { color: var(--soft); font-size: 13px } dd { margin: 0; font-size: 22px; font-weight: 600 }
.facts { display: grid; grid-template-columns: max-content 1fr; gap: 4px 20px; margin: 0; align-items: baseline }
.facts dd { font-size: 14px; font-weight: 400 }
.scroll { overflow-x: auto } .whole { white-space: nowrap }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th { color: var(--soft); font-size: 12px; font-weight: 600; text-align: left }
th, td { padding: 6px 16px 6px 0; vertical-align: top } td { border-top: 1px solid var(--rule) }
code, pre { font: 12.5px/1.5 ui-monospace, monospace } code { overflow-wrap: anywhere }
pre { margin: 6px 0; padding: 10px 12px; background: var(--track); border-radius: 6px; white-space: pre-wrap; overflow-wrap: anywhere }
section > details { margin-top: 10px } summary { color: var(--soft); cursor: pointer }
.lanes { max-height: 75vh; overflow-y: auto; font-size: 13px }
.lane { display: grid; grid-template-columns: var(--names) 1fr; gap: 10px; align-items: center; margin: 4px 0 }
.lane > span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.track { position: relative; height: 22px; background: var(--track); border-radius: 3px }
.track i { position: absolute; top: 0; bottom: 0; min-width: 2px; background: var(--hue); box-shadow: inset -1px 0 #0003 }
.track i:hover { outline: 2px solid var(--text); z-index: 1 }
.track u { position: absolute; bottom: -3px; height: 3px; background: var(--text) }
.dense .lane { margin: 1px 0; font-size: 10px; line-height: 11px } .dense .track { height: 9px } .dense .track u { display: none }
.axis { position: sticky; top: 0; z-index: 2; background: var(--card) } .axis .track { background: none; height: 20px; overflow: hidden }
.axis b { position: absolute; padding-left: 4px; border-left: 1px solid var(--soft); color: var(--soft); font: 12px/20px system-ui; white-space: nowrap }
.legend { display: flex; flex-wrap: wrap; gap: 4px 18px; margin-top: 14px; font-size: 13px; color: var(--soft) }
.key { display: inline-block; width: 11px; height: 11px; margin-right: 6px; border-radius: 2px; background: var(--hue) }
.key.cordoned { height: 3px; vertical-align: middle; background: var(--text) }
.prepare { --hue: #93a1b5 } .backup { --hue: #2bb3c0 } .kubeadm { --hue: #4678e8 } .eviction { --hue: #eda52f }
.kubelet { --hue: #9768e0 } .health { --hue: #3db67c } .task { --hue: #dd7fb8 }
.failed { --hue: repeating-linear-gradient(135deg, #e5404b 0 5px, #a81f29 5px 10px) }
.unfinished { --hue: repeating-linear-gradient(135deg, #93a1b5 0 5px, transparent 5px 10px) }
@media print { .lanes { max-height: none } section { break-inside: avoid } }
`);
