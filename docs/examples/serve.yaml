# troupe serve on Kubernetes, in place of a tensorflow/serving container. It needs the image of
# Containerfile, a volume with the models, and a token:
#
#     kubectl create secret generic troupe-token --from-literal=token=$(openssl rand -hex 32)
apiVersion: apps/v1
kind: Deployment
metadata:
  name: digits
spec:
  replicas: 2
  selector:
    matchLabels: {app: digits}
  template:
    metadata:
      labels: {app: digits}
    spec:
      containers:
        - name: serve
          image: my-image-with-troupe
          command: [troupe, serve]
          args:
            - --port=8500
            - --rest_api_port=8501
            - --model_name=digits
            - --model_base_path=/models/digits
            - --token=/secrets/token # or --insecure, for clients that send none
            - --request-memory=512 # MiB; leave room under the limit for two versions and their steps
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          livenessProbe:
            httpGet: {path: /healthz, port: rest}
          readinessProbe:
            httpGet: {path: /readyz, port: rest}
            periodSeconds: 2
          lifecycle:
            preStop: # the Service must stop sending requests before the server stops listening
              exec: {command: [sleep, "5"]}
          resources:
            limits: {cpu: "2", memory: 2Gi}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: token, mountPath: /secrets, readOnly: true}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models}
        - name: token
          secret: {secretName: troupe-token}
---
apiVersion: v1
kind: Service
metadata:
  name: digits
spec:
  selector: {app: digits}
  ports:
    - {name: grpc, port: 8500, appProtocol: kubernetes.io/h2c}
    - {name: rest, port: 8501}
