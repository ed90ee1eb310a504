# Docker in Docker, with more warm room during office hours.
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: docker}
spec:
  github: {url: "https://github.com/acme", secretName: github, secretNamespace: berth-system}
  containerMode: dind
  maxRunners: 50
  template:
    spec:
      containers:
        - name: runner
          resources: {requests: {cpu: 1, memory: 2Gi}}
        # Builds run here, so this is where the room is needed.
        - name: dind
          resources: {requests: {cpu: 3, memory: 6Gi}}
  reserve:
    spare: 1
    schedules:
      - {days: [Mon, Tue, Wed, Thu, Fri], start: "08:00", end: "19:00", timeZone: Europe/Berlin, spare: 8, minRunners: 2}
