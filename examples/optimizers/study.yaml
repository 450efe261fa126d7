command: python3 examples/optimizers/train.py
gpus: 0
seeds: 12
metrics: [test_acc]
select: max val_acc
experiments:
  - name: main
    grid:
      method: [sgd, momentum, adam]
      dataset: [rings, spirals]
      lr: [0.03, 0.3, 3, 30]
  - name: ablation
    cases:
      - {}
      - {hidden: 4}
      - {activation: relu}
      - {schedule: constant}
      - {init: 0.1}
