# Each user of each Cozystack bucket gets a credentials Secret, but only if COSI's Secret was there at install time.
# The chart's default permissions are enough.
apiVersion: rendergate.dev/v1alpha1
kind: ClusterGate
metadata:
  name: every-bucket
spec:
  target:
    where: self.spec.?chartRef.name.orValue("").endsWith("-bucket-system")
  given:
    cosi:
      from: >-
        target.spec.values.?users.orValue({}).map(user,
          {"kind": "Secret", "name": target.spec.values.bucketName + "-" + user})
      keys: [BucketInfo]
  expect:
    - from: >-
        given.cosi.map(secret, {"kind": "Secret", "name": secret.metadata.name + "-credentials"})
