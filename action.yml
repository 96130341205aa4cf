name: prefect-evo
description: >-
  On a schedule, have coding agents optimize your code and open one pull request with what is provably better.
  On a pull request, measure it against its base.
branding:
  icon: trending-up
  color: green

inputs:
  mode:
    description: optimize or compare. By default, compare on a pull request and optimize otherwise.
    default: auto
  study:
    description: The study's name, if it is not the current one in pevo.toml.
    default: ""
  agent:
    description: As for pevo optimize --agent. By default, the study's.
    default: ""
  max-dollars:
    description: Start no more experiments once models have cost this much. By default, the study's budget.
    default: ""
  experiments:
    description: How many experiments to run. By default, the study's count.
    default: ""
  time-limit:
    description: For the search. Shipping comes after it, and GitHub ends a job after six hours.
    default: 4h
  fail-on-regression:
    description: Whether a pull request that is provably worse fails the job.
    default: "true"
  token:
    description: For opening and updating the pull request.
    default: ${{ github.token }}

outputs:
  pull-request:
    description: The address of the pull request, if there is one.
    value: ${{ steps.ship.outputs.pull-request }}

runs:
  using: composite
  steps:
    - name: Choose what to do
      id: plan
      shell: bash
      env:
        MODE: ${{ inputs.mode }}
      run: |
        case $MODE/$GITHUB_EVENT_NAME in
          */pull_request_target)
            echo "::error::pull_request_target would run a stranger's code with your secrets. Use pull_request."
            exit 1 ;;
          auto/pull_request | compare/pull_request) mode=compare ;;
          auto/* | optimize/*) mode=optimize ;;
          *)
            echo "::error::mode must be auto, optimize or compare, and compare needs a pull_request event."
            exit 1 ;;
        esac
        echo "mode=$mode" >> "$GITHUB_OUTPUT"

    # Only pevo is put on PATH, so your commands keep the Python that you set up.
    - name: Install pevo
      shell: bash
      run: |
        command -v pevo > /dev/null && exit
        python3 -m pip install --quiet --target "$RUNNER_TEMP/uv" uv
        export UV_TOOL_DIR=$RUNNER_TEMP/pevo UV_TOOL_BIN_DIR=$RUNNER_TEMP/pevo-bin
        "$RUNNER_TEMP/uv/bin/uv" tool install --quiet --compile-bytecode --python '>=3.11' \
          --constraints "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        echo "$UV_TOOL_BIN_DIR" >> "$GITHUB_PATH"

    - name: Compare the pull request with its base
      if: steps.plan.outputs.mode == 'compare'
      shell: bash
      env:
        BASE: ${{ github.event.pull_request.base.sha }}
        STUDY: ${{ inputs.study }}
        FAIL: ${{ inputs.fail-on-regression }}
      run: |
        git cat-file -e "$BASE" 2> /dev/null || git fetch --quiet --depth=1 origin "$BASE"
        code=0
        pevo compare "${BASE:0:12}" HEAD --markdown ${STUDY:+"--study=$STUDY"} >> "$GITHUB_STEP_SUMMARY" || code=$?
        if [ "$code" = 3 ] && [ "${FAIL,,}" = false ]; then code=0; fi
        exit "$code"

    - name: Pull the study
      if: steps.plan.outputs.mode == 'optimize'
      shell: bash
      env:
        STUDY: ${{ inputs.study }}
      run: |
        # The history shows which wins have been merged.
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then git fetch --quiet --unshallow origin; fi
        [ -e pevo.toml ] || pevo init ${STUDY:+"--study=$STUDY"}
        pevo pull --optional ${STUDY:+"--study=$STUDY"}

    - name: Optimize
      id: optimize
      if: steps.plan.outputs.mode == 'optimize'
      shell: bash
      env:
        STUDY: ${{ inputs.study }}
        AGENT: ${{ inputs.agent }}
        DOLLARS: ${{ inputs.max-dollars }}
        COUNT: ${{ inputs.experiments }}
        LIMIT: ${{ inputs.time-limit }}
      run: |
        study=(${STUDY:+"--study=$STUDY"})
        pevo optimize --follow HEAD "${study[@]}" "--time-limit=$LIMIT" ${AGENT:+"--agent=$AGENT"} \
          ${DOLLARS:+"--max-dollars=$DOLLARS"} ${COUNT:+"--experiments=$COUNT"}
        pevo report --format markdown "${study[@]}" >> "$GITHUB_STEP_SUMMARY"

    - name: Open or update the pull request
      id: ship
      if: steps.plan.outputs.mode == 'optimize'
      shell: bash
      env:
        STUDY: ${{ inputs.study }}
        GH_TOKEN: ${{ inputs.token }}
      run: |
        study=(${STUDY:+"--study=$STUDY"})
        status=$(pevo status --json "${study[@]}")
        jq -r '.held[] | "::notice::\(.id) is a proven gain, held for its price, which the summary shows."
          + " To take it: pevo pull, \(.accept), pevo push."' <<< "$status"
        win=$(jq -r '.best.parent // ""' <<< "$status")
        [ -n "$win" ] || exit 0
        address=$(pevo ship --update --pr --json "${study[@]}" | jq -r .pull_request)
        echo "pull-request=$address" >> "$GITHUB_OUTPUT"

    - name: Push the study
      if: always() && steps.plan.outputs.mode == 'optimize' && steps.optimize.outcome != 'skipped'
      shell: bash
      env:
        STUDY: ${{ inputs.study }}
      run: |
        study=(${STUDY:+"--study=$STUDY"})
        if pevo status --json "${study[@]}" | jq -e .baseline > /dev/null; then pevo push "${study[@]}"; fi
