apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  namespace: shop
data:
  CURRENCY: EUR
  CACHE_URL: redis://cache:6379
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
stringData:
  username: shop
  password: example-only
