"""Words by which a message decides something, or changes what was decided. They are matched in lower case."""

import re

DECIDES = re.compile(
    r"\b(?:decid|decision|(?:we|we'll|we will|let's|let us) (?:use|keep|stay)|go(?:ing)? with|went with|chose|"
    r"settled on|agreed|решил|решени|выбрал|использу)"
)
REVERSES = re.compile(
    r"\b(?:instead\b|no longer|not anymore|after all|changed? (?:of plan|(?:my|our) mind)|scratch that|"
    r"revert|revers(?:e|ing|ed|al)\b|supersed|switch(?:ed|ing)? (?:\w+ ){0,4}(?:from|to|back)|replac(?:ed|ing)\b|"
    r"replace (?:\w+ ){1,3}with|mov(?:ed?|ing) (?:\w+ ){0,3}(?:from|off|away|back)|dropp(?:ed|ing)\b|abandon|"
    r"from now on|now us(?:e|es|ing)\b|вместо|больше не|передума|отказ[аы]|переход|перешл|отмен)"
)
# Weaker than those: much that is said of everyday work has one.
CHANGES = re.compile(
    r"\b(?:now|any ?more|rather than|as of|going forward|actually|correction|turns out|enough|plenty|old|"
    r"(?:is|are) (?:gone|out|off|back)|make it|let's|roll(?:ed|ing)? back|shut(?:ting)? down|cut ?over|"
    r"(?:get|got|getting) rid|(?:rip|tear|tore|take|took)\w* (?:\w+ ){0,3}out|turn(?:ed|ing)? (?:\w+ ){0,2}o(?:ff|n)|"
    r"(?:chang|switch|swap|replac|migrat|mov|convert|renam|remov|delet|drop|ditch|kill|stop|scrap|retir|deprecat|"
    r"uninstall|disabl|rais|lower|bump|increas|reduc|decreas|shorten|extend|doubl|halv|upgrad|downgrad|collaps)"
    r"(?:e|p?ed|p?ing)?|cut|ported|rebuilt|rewr[io]te|rewritten|forget)\b|"
    r"\b(?:теперь|отныне|вс[её]-таки|хватит|замен|помен|смен|перен[её]с|перев[её]л|перевод|переех|переезж|убра|убир|"
    r"удал|выпил|отключ|выключ|откат|верну|возвращ|увелич|уменьш|сократ|подня|сниз|стар[ыоау])|"
    r"不再|改[用成为]|换[成用]|切换|迁移|放弃|废弃|去掉|缩短|延长|调整|提高|降低|"
    r"変更|やめ|廃止|移行|切り替|乗り換|置き換|代わり|戻[しす]"
)
