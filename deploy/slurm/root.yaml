# /etc/jobmeter/jobmeter.yaml on the one machine that shows the whole cluster. See docs/cluster.md.

listen: ":1337"
token-file: /etc/jobmeter/tokens

retention-age: 90d
retention-size: 100GB
