# The official runner with 1 CPU and 2Gi, and one slot kept warm. Jobs ask for it with `runs-on: linux`.
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: linux}
spec:
  github:
    url: https://github.com/acme
    # Out of every job's reach, whatever other pools come to run in this namespace:
    #   kubectl -n berth-system create secret generic github --from-literal=github_token=…
    #   kubectl -n berth-system annotate secret github \
    #     berth.dev/for-namespaces=default berth.dev/for-url=https://github.com/acme
    secretName: github
    secretNamespace: berth-system
