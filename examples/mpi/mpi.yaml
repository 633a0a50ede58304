# Three workers in an Indexed Job, and a launcher that starts an MPI program on them once all their names resolve.
# The image is yours to build. It needs MPICH, rollcall, sum.c compiled as /usr/local/bin/sum, and SSH keys with which
# the launcher can log in to the workers. See docs/jobs.md.
apiVersion: v1
kind: Service
metadata: {name: mpi}
spec:
  clusterIP: None
  selector: {batch.kubernetes.io/job-name: worker}
  ports: [{name: ssh, port: 22}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: worker}
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  template:
    spec:
      subdomain: mpi
      restartPolicy: Never
      containers:
        - name: worker
          image: registry.example/mpi-sum:1
          command: [/usr/sbin/sshd, -D]
          # A worker gets its name only when it can accept the launcher's connection.
          readinessProbe: {tcpSocket: {port: 22}, periodSeconds: 1}
---
apiVersion: batch/v1
kind: Job
metadata: {name: launcher}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: launcher
          image: registry.example/mpi-sum:1
          workingDir: /tmp
          command:
            - sh
            - -ec
            - |
              rollcall peers mpi --set worker --replicas 3 --min 3 --format mpi --output hosts
              mpiexec.mpich -f hosts -n 3 sum
