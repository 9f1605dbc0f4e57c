#!/usr/bin/env bash
# Turns the TYK2 ligand ejm_31 into ejm_47 by replica exchange over 11 windows, from the files that OpenFE made:
# in vacuum, and with a GPU in water too. The converged values are -87.0 and -84.4 kJ/mol.
# Usage: demo.sh HREX FOLDER [TIME_PER_WINDOW]
set -euo pipefail
hrex=$1 folder=$2
cases=$(dirname "$0")/cases

leg() {
    local case=$cases/rbfe-$1
    rm -rf "${folder:?}/$1"
    echo "== TYK2 ejm_31 -> ejm_47, $1 leg"
    "$hrex" run "$case/system.xml.gz" "$case/state.xml.gz" --ladder "$case/states.tsv" \
        --time "$2" --timestep 4fs --device "$3" --out "$folder/$1"
}

if nvidia-smi --list-gpus >/dev/null 2>&1; then
    leg vacuum "${3:-1ns}" cuda
    leg solvent "${3:-1ns}" cuda
else
    leg vacuum "${3:-200ps}" cpu
    echo "There is no GPU here, so the solvent leg is left out."
fi
