<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-urr-trace">
    <comment>urr trace</comment>
    <icon name="urr"/>
    <glob pattern="*.urr"/>
    <magic priority="60">
      <match type="string" offset="0" value="\x89URR\r\n\x1a\n"/>
    </magic>
  </mime-type>
</mime-info>
