# Runs the tests, and hands each failure to an agent until they pass. Copy this file to the top of your repository, and run:
#   hawser pipeline run repair-until-green.yaml --id green --input HINT='The parser was rewritten yesterday.'
#   hawser pipeline diff green | git apply
repo: .
install: npm ci
inputs:
  SCRIPT: { default: test, description: The script of package.json that must pass. }
  HINT: { default: "", description: Anything that the agent should know. }
steps:
  - name: test
    run: npm run "$SCRIPT"
    repair:
      rounds: 3
      agent:
        with: claude
        maxBudgetUsd: 2
        prompt: Fix the code, and leave the tests as they are. ${{ inputs.HINT }}
