# Copy to .gitlab-ci.yml of any one project in the group, and add a pipeline schedule. Replace GROUP,
# the image and the list of projects, each of which must let this project's job token clone it. Add
# the masked variables ANTHROPIC_API_KEY and GITLAB_TOKEN, a group token. Scope the second to the
# environment sbx-publish, so that the agent's jobs never have it.
#
# On gitlab.com a group access token needs a paid plan. Otherwise use a personal access token of an
# account made for this.
variables:
  SBX_IMAGE: registry.example.test/tools/node-claude:1 # any with git, Node and the agent
  # Unless it has sbx-run too, add SBX_ARCHIVE_URL and SBX_ARCHIVE_SHA256 of a release.

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"

# --weaker-nested is for an unprivileged container; other runners still give full mode.
include:
  - component: $CI_SERVER_FQDN/GROUP/sbx-run/run@v1
    inputs:
      task: Find one piece of duplicated code and remove the duplication.
      setup: npm ci
      verify: npm test
      skip-if-open: nightly/refactor
      resume-unfinished: true
      repository: $CI_PROJECT_NAMESPACE/$PROJECT
      out: results/$PROJECT
      args: --weaker-nested --preset claude,npm --checkout project --attempts 3 --max-cost 5 --timeout 30m --memory 4G --max-files 30
  - component: $CI_SERVER_FQDN/GROUP/sbx-run/publish@v1
    inputs:
      results: results/$PROJECT
      branch: nightly/refactor
      repository: $CI_PROJECT_NAMESPACE/$PROJECT

.each-project:
  parallel:
    matrix:
      - PROJECT: [api, web, worker]
  # One project's failure does not hold back the others: publish refuses only that run.
  allow_failure: true

sbx-run:
  extends: .each-project
  # Carries each night's result to the next, which goes on if time or money ran out.
  cache: { key: "fleet-$PROJECT", paths: [results/$PROJECT], when: always }
  before_script:
    - git clone --quiet "${CI_REPOSITORY_URL%/*}/$PROJECT.git" project

sbx-publish:
  extends: .each-project

overview:
  stage: deploy
  image: $SBX_IMAGE
  needs: [sbx-run]
  script:
    - |
      set -e
      if [ -n "${SBX_ARCHIVE_URL:-}" ]; then
        tools=$(mktemp -d)
        if command -v curl >/dev/null; then fetch='curl -fsSLo'; else fetch='wget -qO'; fi
        $fetch "$tools/archive" -- "$SBX_ARCHIVE_URL"
        echo "$SBX_ARCHIVE_SHA256  $tools/archive" | sha256sum -c
        tar -xzof "$tools/archive" -C "$tools" --strip-components 1
        PATH=$tools/bin:$PATH
      fi
      # A project that was skipped has no report.
      find results -maxdepth 2 -name report.json -exec dirname {} ';' | xargs -r sbx-run show
