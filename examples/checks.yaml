# Runs a project's checks side by side on a clean checkout, and then has an agent review the last commit.
# Copy this file to the top of your repository, and run: hawser pipeline run checks.yaml
repo: .
install: npm ci
steps:
  - name: build
    run: npm run build
    outputs: [dist]
  - parallel:
      - { name: test, run: npm test, timeout: 10m }
      - { name: lint, run: npm run lint }
  # The review is only advice. It runs even if a check failed, and it cannot fail the run.
  - name: review
    always: true
    continueOnError: true
    agent:
      with: claude
      permissions: read-only
      allowedTools: ["Bash(git show:*)"]
      prompt: Review the last commit. List any bug that the tests would miss.
