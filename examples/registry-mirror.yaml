# Every image comes through a mirror: the pool's own, and those that jobs pull from Docker Hub.
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: registry-mirror}
spec:
  github: {url: "https://github.com/acme", secretName: github, secretNamespace: berth-system}
  containerMode: dind
  template:
    spec:
      containers:
        - name: runner
          image: mirror.example/actions/actions-runner:latest
          command: [/home/runner/run.sh]
          resources: {requests: {cpu: 1, memory: 2Gi}}
        - name: dind
          image: &dind mirror.example/library/docker:dind
          # A list replaces Berth's, so the first three are repeated.
          args:
            - dockerd
            - --host=unix:///var/run/docker.sock
            - --group=$(DOCKER_GROUP_GID)
            - --registry-mirror=https://mirror.example
          resources: {requests: {cpu: 3, memory: 6Gi}}
  reserve:
    image: mirror.example/pause:3.10
    prepull: [*dind]
