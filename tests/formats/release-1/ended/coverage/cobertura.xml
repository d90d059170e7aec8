<?xml version="1.0" encoding="UTF-8"?>
<coverage version="coord 0.1.0" timestamp="1798231284000" lines-valid="14" lines-covered="13" branches-valid="4" branches-covered="3" line-rate="0.928571" branch-rate="0.75" complexity="0">
<sources><source>/srv/project</source></sources>
<packages>
<package name="." line-rate="0.928571" branch-rate="0.75" complexity="0"><classes>
<class name="check_sign.py" filename="check_sign.py" line-rate="1" branch-rate="1" complexity="0"><methods/><lines>
<line number="1" hits="1"/>
<line number="4" hits="1"/>
<line number="5" hits="1"/>
<line number="8" hits="1"/>
<line number="9" hits="1"/>
</lines></class>
<class name="main.c" filename="main.c" line-rate="1" branch-rate="1" complexity="0"><methods/><lines>
<line number="1" hits="1"/>
<line number="2" hits="1"/>
<line number="3" hits="1"/>
</lines></class>
<class name="sign.py" filename="sign.py" line-rate="0.833333" branch-rate="0.75" complexity="0"><methods/><lines>
<line number="1" hits="1"/>
<line number="2" hits="1" branch="true" condition-coverage="100% (2/2)"/>
<line number="3" hits="1"/>
<line number="4" hits="1" branch="true" condition-coverage="50% (1/2)"/>
<line number="5" hits="1"/>
<line number="6" hits="0"/>
</lines></class>
</classes></package>
</packages>
</coverage>
