name: prefect-evo
description: >-
  On a schedule, have coding agents optimize your code and open small pull requests with what is provably better.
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
    description: >-
      What models may cost in one night, of which a quarter is for shipping.
      By default, the search and shipping each have the study's budget, or else 10.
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
    description: For fetching, pushing and the pull request. Only git and gh get it.
    default: ${{ github.token }}

outputs:
  pull-request:
    description: The address of the best pull request that it opened, or else of the oldest that is open.
    value: ${{ steps.ship.outputs.pull-request }}
  pull-requests:
    description: The addresses of all the study's open pull requests, with spaces between them.
    value: ${{ steps.ship.outputs.pull-requests }}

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

    # With exec, no shell stays behind that has the token in its environment.
    - name: Compare the pull request with its base
      if: steps.plan.outputs.mode == 'compare'
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        STUDY: ${{ inputs.study }}
        BASE: ${{ github.event.pull_request.base.sha }}
        PROPOSED: ${{ github.event.pull_request.head.sha }}
        FAIL: ${{ inputs.fail-on-regression }}
      run: exec "$BASH" "$GITHUB_ACTION_PATH/scripts/action.sh" compare

    - name: Try a push, and pull the study
      if: steps.plan.outputs.mode == 'optimize'
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        STUDY: ${{ inputs.study }}
      run: exec "$BASH" "$GITHUB_ACTION_PATH/scripts/action.sh" pull

    - name: Optimize
      id: optimize
      if: steps.plan.outputs.mode == 'optimize'
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        STUDY: ${{ inputs.study }}
        AGENT: ${{ inputs.agent }}
        DOLLARS: ${{ inputs.max-dollars }}
        COUNT: ${{ inputs.experiments }}
        LIMIT: ${{ inputs.time-limit }}
      run: exec "$BASH" "$GITHUB_ACTION_PATH/scripts/action.sh" optimize

    - name: Answer reviews, and open pull requests
      id: ship
      if: steps.plan.outputs.mode == 'optimize'
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        STUDY: ${{ inputs.study }}
        DOLLARS: ${{ inputs.max-dollars }}
      run: exec "$BASH" "$GITHUB_ACTION_PATH/scripts/action.sh" ship

    - name: Push the study
      id: push
      if: always() && steps.plan.outputs.mode == 'optimize' && steps.optimize.outcome != 'skipped'
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        STUDY: ${{ inputs.study }}
      run: exec "$BASH" "$GITHUB_ACTION_PATH/scripts/action.sh" push

    - name: Keep a study that could not be pushed
      if: always() && steps.push.outputs.bundle != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.push.outputs.artifact }}
        path: ${{ steps.push.outputs.bundle }}
