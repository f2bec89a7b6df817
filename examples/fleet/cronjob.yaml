# Keeps the namespace shop as a git repository says. Set the image and the source, and apply it in each cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trueup
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trueup
  namespace: shop
# From: trueup rbac --name trueup -R -f k8s --stack shop/web, with ConfigMaps, Services and Deployments in k8s.
rules:
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events, persistentvolumeclaims, replicationcontrollers, resourcequotas]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [default]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [grpcroutes, httproutes, tcproutes, tlsroutes, udproutes]
    verbs: [list]
  - apiGroups: [groupsnapshot.storage.k8s.io]
    resources: [volumegroupsnapshots]
    verbs: [list]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trueup
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trueup
subjects:
  - kind: ServiceAccount
    name: trueup
    namespace: shop
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: trueup
  namespace: shop
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 240
  jobTemplate:
    spec:
      # The next run is the retry.
      backoffLimit: 0
      activeDeadlineSeconds: 900
      template:
        spec:
          serviceAccountName: trueup
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: trueup
              # Built from the Dockerfile beside this file, and pushed to your own registry.
              image: YOUR_REGISTRY/trueup:0.1.0
              command:
                - trueup
                - set
                - --filename=https://example.com/shop/web.git//k8s?ref=main
                - --recursive
                - --stack=web
                - --yes
                - --wait
              env:
                - name: HOME
                  value: /etc/trueup
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
                limits:
                  memory: 512Mi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              volumeMounts:
                - name: tmp
                  mountPath: /tmp
                - name: home
                  mountPath: /etc/trueup
                  readOnly: true
          volumes:
            - name: tmp
              emptyDir: {}
            # For a private repository: a Secret with the key .netrc, which git reads from HOME.
            - name: home
              secret:
                secretName: trueup-git
                optional: true
