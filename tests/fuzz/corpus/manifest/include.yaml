include: [more.yaml]
suites:
  a: {run: x, needs: b}
defaults: {gpus: 0}
suites: {b: {run: y}}
