#!/usr/bin/env bash
# For commit 545a9b1, the last that wrote format 1; it does not run on later ones. From the root of
# a checkout of that commit, `write-format-1.sh ARCHIVE.zip` writes a tiny example of everything
# that it stores, together with the data and settings behind it.
set -euo pipefail
archive=$(realpath "$1")
export PYTHONPATH=$PWD
tables=$PWD/envs/tables/example trees=$PWD/envs/parsing/example
cd "$(mktemp -d)"
rlsys() { python -m rlsys "$@"; }

mkdir -p questions/tables treebank
cp "$tables"/tables/*.csv questions/tables
awk 'NR % 4 == 1' "$tables/train.tsv" > questions/train.tsv
awk 'NR % 3 == 1' "$tables/dev.tsv" > questions/dev.tsv
head -40 "$trees/train.mrg" > treebank/train.mrg
head -20 "$trees/dev.mrg" > treebank/dev.mrg

policy='epochs = 3, min_steps = 0, batch_size = 16, drills = 8, encoder.width = 16, search = { enumerated = 5, stored = 8 }'
ranker='epochs = 2, min_steps = 0, training_width = 8, encoder.width = 16'
priority='epochs = 3, epoch_steps = 2, batch_size = 4'
custom='problems = 24, held_out = 8, epochs = 3, min_steps = 0, batch_size = 8, network.width = 16'
env=rlsys.examples.countdown:Countdown-v0
cat > qa.toml <<END
epochs = 3
min_steps = 0
batch_size = 16
drills = 8
encoder.width = 16
search = { enumerated = 5, stored = 8 }
ranker = { $ranker }
END
tr , '\n' <<< "$priority" > parser.toml
tr , '\n' <<< "$custom" > custom.toml
cat > grammar.toml <<END
induction.cycles = 1
guide = { min_steps = 40, shape = { embedding = 8, hidden = 8, span = 8, layers = 1 } }
END
cat > qa-sweep.toml <<END
data = "questions"
[arms.stacked]
folds = 2
ensembles = [2]
train = { $policy }
rankers.ours = { $ranker }
END
cat > parser-sweep.toml <<END
task = "parser"
data = "treebank"
grammar = "grammar"
folds = 2
arms.infused = { lambdas = [1e-3], train = { $priority } }
decoders.chart = [4]
END
cat > custom-sweep.toml <<END
task = "custom"
env = "$env"
arms.mapo = { $custom }
END

rlsys parser grammar treebank --config grammar.toml --out grammar
qa=(qa train --data questions --config qa.toml --actors 0)
parser=(parser train --grammar grammar --treebank treebank --config parser.toml --actors 0)
custom=(custom train --env $env --config custom.toml --actors 0)
rlsys "${qa[@]}" --out qa-finished
rlsys "${qa[@]}" --out qa-paused --max-steps 5
rlsys "${parser[@]}" --out parser-finished
rlsys "${parser[@]}" --out parser-paused --max-steps 3
rlsys "${custom[@]}" --out custom-finished
rlsys "${custom[@]}" --out custom-paused --max-steps 4
# No flag pauses a ranker at a chosen step, so this one is cut short after its first scorer.
python - "${qa[@]}" --out qa-paused-ranker <<'END' || true
import os, sys
from rlsys.cli import launch

def replace(source, target, replace=os.replace):
    replace(source, target)
    if str(target).endswith("/ranker/last.safetensors"):
        os._exit(1)

os.replace = replace
launch()
END
for task in qa parser custom; do rlsys sweep $task-sweep.toml --out $task-sweep > $task-sweep.txt; done

mkdir answers
rlsys qa predict questions/train.tsv --model qa-finished > answers/qa-finished.tsv
rlsys qa predict questions/train.tsv --model qa-sweep > answers/qa-sweep.tsv
python - > answers/sentences.txt <<'END'
from rlsys.envs.parsing.treebank import read_treebank
from pathlib import Path
print(*(" ".join(tree.words) for tree in read_treebank(Path("treebank"), "dev")), sep="\n")
END
for model in grammar parser-finished parser-sweep; do
    rlsys parser parse answers/sentences.txt --model $model > answers/$model.mrg
done
cp -r "$PYTHONPATH/benchmarks/workplace" answers/workplace && rm answers/workplace/{test.csv,README.md}
rlsys qa predict answers/workplace/dev.csv > answers/shipped-qa.tsv
rlsys parser parse answers/sentences.txt > answers/shipped-parser.mrg

# Logs name the machine that wrote them.
find . \( -name tensorboard -o -name tune -o -name .lock \) -prune -exec rm -r {} +
python -m zipfile -c "$archive" ./*
