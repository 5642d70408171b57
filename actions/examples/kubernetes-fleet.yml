# One pod for each repository. Replace the image and the list, set `completions` to its length, make
# the secret and a ReadWriteMany volume claim named sbx-results, then `kubectl create -f` this file
# each night:
#
#   kubectl create secret generic sbx-fleet --from-literal=anthropic-api-key=... \
#       --from-literal=read-token=... --from-literal=write-token=...
#
# The three containers run in turn, and each has only the one secret that it needs. The volume
# keeps each repository's last result, however its pod ended, and the next Job goes on from one whose
# time or money ran out. A repository whose pull request is open is skipped.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: sbx-fleet-
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  backoffLimitPerIndex: 0
  ttlSecondsAfterFinished: 604800
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: work, emptyDir: {} }
        - { name: results, persistentVolumeClaim: { claimName: sbx-results } }
      initContainers:
        - name: clone
          image: &image registry.example.test/tools/sbx-run-claude:1
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts: &mounts
            - { name: work, mountPath: /work }
            - { name: results, mountPath: /work/results }
          workingDir: /work
          env:
            - &server { name: GITHUB_SERVER_URL, value: "https://github.com" }
            - &api { name: GITHUB_API_URL, value: "https://api.github.com" }
            - { name: REPOSITORIES, value: example/api example/web example/worker }
            - name: READ_TOKEN
              valueFrom: { secretKeyRef: { name: sbx-fleet, key: read-token } }
          command: [bash, -euc]
          args:
            - |
              read -ra fleet <<<"$REPOSITORIES"
              repository=${fleet[JOB_COMPLETION_INDEX]}
              echo "$repository" >repository
              status=$(sbx-run request-status --forge github --repository "$repository" \
                --branch nightly/refactor --token-env READ_TOKEN)
              echo "$repository: $status"
              if [ "$status" = open ]; then exec touch skip; fi
              # shellcheck disable=SC2016
              helper='!f() { echo username=x-access-token; echo "password=$READ_TOKEN"; }; f'
              git -c credential.helper="$helper" clone --quiet \
                "$GITHUB_SERVER_URL/$repository.git" checkout
        - name: refactor
          image: *image
          securityContext: *unprivileged
          volumeMounts: *mounts
          workingDir: /work
          # Above --memory, since Kubernetes ends the whole container at its own limit.
          resources:
            requests: { cpu: "2", memory: 5Gi }
            limits: { memory: 5Gi }
          env:
            - name: ANTHROPIC_API_KEY
              valueFrom: { secretKeyRef: { name: sbx-fleet, key: anthropic-api-key } }
          command: [bash, -euc]
          args:
            - |
              if [ -e skip ]; then exit; fi
              out=results/$(cat repository)
              resume=()
              if grep -sqxE 'SBX_OUTCOME=(timed_out|out_of_budget)' "$out/result.env" &&
                grep -qx SBX_CHANGED=true "$out/result.env"; then
                # From a copy, so that a conflict fails one night and not every later one.
                cp -R "$out" earlier
                resume=(--resume earlier)
              fi
              exec sbx-run --weaker-nested --checkout checkout --out "$out" "${resume[@]}" \
                --preset claude,npm --setup 'npm ci' --verify 'npm test' \
                --attempts 3 --max-cost 5 --timeout 30m --memory 4G --max-files 30 \
                --task "Find one piece of duplicated code and remove the duplication."
      containers:
        - name: publish
          image: *image
          securityContext: *unprivileged
          volumeMounts: *mounts
          workingDir: /work
          env:
            - *server
            - *api
            - name: GITHUB_TOKEN
              valueFrom: { secretKeyRef: { name: sbx-fleet, key: write-token } }
          command: [bash, -euc]
          args:
            - |
              if [ -e skip ]; then exit; fi
              repository=$(cat repository)
              sbx-run show "results/$repository"
              exec sbx-run publish "results/$repository" --forge github \
                --repository "$repository" --branch nightly/refactor
