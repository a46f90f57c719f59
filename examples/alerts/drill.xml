<?xml version="1.0" encoding="UTF-8"?>
<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>example-0001</identifier>
  <sender>alerts@weather.example</sender>
  <sent>2026-03-02T09:00:00+01:00</sent>
  <status>Exercise</status>
  <msgType>Alert</msgType>
  <scope>Public</scope>
  <info>
    <category>Met</category>
    <event>Siren Test</event>
    <urgency>Future</urgency>
    <severity>Minor</severity>
    <certainty>Likely</certainty>
    <headline>Sirens will sound at noon; no action is needed</headline>
    <parameter>
      <valueName>durationMinutes</valueName>
      <value>3</value>
    </parameter>
    <area>
      <areaDesc>Hill Country</areaDesc>
    </area>
  </info>
</alert>
