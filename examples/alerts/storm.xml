<?xml version="1.0" encoding="UTF-8"?>
<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>example-0003</identifier>
  <sender>alerts@weather.example</sender>
  <sent>2026-03-09T05:45:00+01:00</sent>
  <status>Actual</status>
  <msgType>Alert</msgType>
  <scope>Public</scope>
  <info>
    <category>Met</category>
    <event>Winter Storm</event>
    <urgency>Immediate</urgency>
    <severity>Extreme</severity>
    <certainty>Likely</certainty>
    <headline>Hurricane-force gusts &amp; heavy snow</headline>
    <parameter>
      <valueName>windGustKmh</valueName>
      <value>142</value>
    </parameter>
    <area>
      <areaDesc>North Coast</areaDesc>
    </area>
  </info>
</alert>
