# Runs one sassure command in shards, and merges their reports. docs/conformance.md shows how to call it.
name: conform

on:
  workflow_call:
    inputs:
      sassure-repository:
        description: The repository to build sassure from, as owner/name
        type: string
        required: true
      sassure-ref:
        description: Its tag or commit
        type: string
        required: true
      command:
        description: What follows `sassure`, as a shell would read it. It starts with check, conform or fuzz.
        type: string
        required: true
      setup:
        description: Shell commands that build your device, or put NVIDIA's tools on the PATH
        type: string
        default: ""
      baseline:
        description: A file in your repository with the known failures
        type: string
        default: ""
      shards:
        type: number
        default: 4
      name:
        description: What the artifacts' names start with. Each call in one workflow needs its own.
        type: string
        default: sassure

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    outputs:
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - uses: actions/checkout@v4
        with:
          repository: ${{ inputs.sassure-repository }}
          ref: ${{ inputs.sassure-ref }}
      - id: plan
        env:
          SHARDS: ${{ inputs.shards }}
        run: |
          echo "shards=[$(seq -s, "$SHARDS")]" >> "$GITHUB_OUTPUT"
          echo "commit=$(git rev-parse HEAD)" >> "$GITHUB_OUTPUT"
      - id: cache
        uses: actions/cache@v4
        with:
          path: sassure.tar
          key: sassure-${{ runner.arch }}-${{ steps.plan.outputs.commit }}
      # The program finds z3 by its path in the home folder, so both go there.
      - if: steps.cache.outputs.cache-hit != 'true'
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --path cli --root "$HOME/.local"
          tar -cf sassure.tar -C "$HOME" .local/bin/sassure .cache/sassure
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ inputs.name }}-program
          path: sassure.tar
          retention-days: 1

  shard:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.build.outputs.shards) }}
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ inputs.shards }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: ${{ inputs.name }}-program
          path: ${{ runner.temp }}
      - env:
          SETUP: ${{ inputs.setup }}
        run: |
          tar -xf "$RUNNER_TEMP/sassure.tar" -C "$HOME"
          echo "$HOME/.local/bin" >> "$GITHUB_PATH"
          bash -euo pipefail -c "$SETUP"
      # A finding or an undecided case is for the merged report to judge.
      - env:
          COMMAND: ${{ inputs.command }}
        run: |
          status=0
          bash -c "sassure $COMMAND --json --shard $SHARD/$SHARDS" > "$RUNNER_TEMP/$SHARD.jsonl" || status=$?
          [[ $status == [013] ]]
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ inputs.name }}-shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/${{ matrix.shard }}.jsonl

  report:
    needs: shard
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: ${{ inputs.name }}-{program,shard-*}
          merge-multiple: true
          path: ${{ runner.temp }}/parts
      - env:
          BASELINE: ${{ inputs.baseline }}
        run: |
          tar -xf "$RUNNER_TEMP/parts/sassure.tar" -C "$HOME"
          "$HOME/.local/bin/sassure" merge "$RUNNER_TEMP"/parts/*.jsonl --junit report.xml ${BASELINE:+--baseline "$BASELINE"}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: ${{ inputs.name }}-junit
          path: report.xml
