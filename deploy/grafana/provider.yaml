# For Grafana's provisioning/dashboards folder.
apiVersion: 1
providers:
  - name: jobmeter
    type: file
    folder: jobmeter
    options:
      path: /var/lib/grafana/dashboards/jobmeter
