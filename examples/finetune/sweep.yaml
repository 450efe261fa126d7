# From the repository's root: stoker run examples/finetune/sweep.yaml
command: python examples/finetune/train.py
params: {recipe: examples/finetune/recipe.yaml}
inputs: ['{recipe}', docs/*/*.md]  # once these change, the runs are new ones
experiments:
  - name: finetune
    grid: {lr: [1e-4, 1e-3]}
    seeds: 2
    ranks: 2
    resume: {resume: true}
    expect: last.pt
    goal: min loss
  - name: evaluate
    after: finetune
    params: {evaluate: '{parent_dir}/last.pt'}
    goal: min perplexity
