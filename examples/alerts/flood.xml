<?xml version="1.0" encoding="UTF-8"?>
<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>example-0002</identifier>
  <sender>alerts@weather.example</sender>
  <sent>2026-03-04T17:20:00+01:00</sent>
  <status>Actual</status>
  <msgType>Alert</msgType>
  <scope>Public</scope>
  <info>
    <category>Met</category>
    <event>River Flood</event>
    <urgency>Expected</urgency>
    <severity>Severe</severity>
    <certainty>Likely</certainty>
    <headline>The river will top its banks overnight</headline>
    <parameter>
      <valueName>riverLevelM</valueName>
      <value>6.4</value>
    </parameter>
    <area>
      <areaDesc>Côte Basse</areaDesc>
    </area>
  </info>
</alert>
